#pragma once

#include <QTreeWidget>

#include "core/checkpoint/folder/cached_models.h"
#include "ui/state/background_work.h"
#include "ui/state/surveyor.h"

namespace layerlane::ui {

/// The models that are on this computer, each with what a machine makes of it.
class ModelShelf : public QTreeWidget {
    Q_OBJECT

public:
    /// It reads nothing until it is shown.
    ModelShelf(std::vector<CachedModel> models, Surveyor& surveyor);

    /// Null means this computer.
    void adviseFor(const Json& description);

signals:
    void chosen(const QString& model);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void advise(int row);

    std::vector<CachedModel> models_;
    Surveyor& surveyor_;
    Json machine_;
    BackgroundWork work_;
};

}  // namespace layerlane::ui
