#pragma once

#include <QTextBrowser>

#include <map>

#include "ui/state/workbench.h"

namespace layerlane::ui {

/// The selected module's tensors, calls and hooks.
class Inspector : public QTextBrowser {
    Q_OBJECT

public:
    Inspector(Workbench& workbench, Document& document, QWidget* parent = nullptr);

protected:
    void changeEvent(QEvent* event) override;

private:
    void refresh();
    void follow(const QUrl& link);
    QString modelSection() const;
    QString nonFiniteSection() const;
    QString tensorSection(ModuleId id);
    QString tensorLines(ModuleId shown, ModuleId owner, size_t index);
    QString statisticsLines(const TensorStatistics& statistics);
    QString callSection(ModuleId id) const;
    QString hookSection(ModuleId id) const;
    QString muted(const QString& html) const;

    Workbench& workbench_;
    Document& document_;
    std::map<std::string, TensorStatistics> statistics_;
};

}  // namespace layerlane::ui
