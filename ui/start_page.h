#pragma once

#include <QLabel>
#include <QWidget>

#include "ui/state/surveyor.h"

namespace layerlane::ui {

class StartPage : public QWidget {
    Q_OBJECT

public:
    explicit StartPage(Surveyor& surveyor, QWidget* parent = nullptr);

    /// Empty for this computer.
    void showHost(const QString& host);

signals:
    void hostWanted();
    void folderWanted();
    void fileWanted();
    /// A Hub id, a recent item, or the demo.
    void chosen(const QString& model);
    /// Null means this computer.
    void machineChosen(const layerlane::Json& description);

private:
    QLayout* makeButtons();
    QLayout* makeHubRow();
    QLayout* makeHostRow();
    QWidget* makeList(const QString& title, const QStringList& models);
    /// Null if this computer has no models.
    QWidget* makeShelf(Surveyor& surveyor);

    QLabel* host_;
    QWidget* shelf_ = nullptr;
};

}  // namespace layerlane::ui
