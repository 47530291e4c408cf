#pragma once

#include <QDockWidget>
#include <QMainWindow>

#include "ui/state/advisor.h"
#include "ui/state/workbench.h"

namespace layerlane::ui {

class ModulePanel;

/// All the views of one document: the lanes, with panels docked around them. It must not outlive the
/// document.
class Workspace : public QMainWindow {
    Q_OBJECT

public:
    Workspace(Workbench& workbench, Document& document, QWidget* parent = nullptr);
    ~Workspace() override;

    const QList<QDockWidget*>& docks() const { return docks_; }
    /// Panels get title bars, by which they can be dragged, floated and closed.
    void setUnlocked(bool unlocked);
    void resetLayout();
    void focusFilter();

signals:
    void failed(const QString& message);

protected:
    void showEvent(QShowEvent* event) override;

private:
    QDockWidget* addPanel(const char* name, const QString& title, QWidget* panel);
    void dressTitles();

    Advisor advisor_;
    ModulePanel* modulePanel_;
    QList<QDockWidget*> docks_;
    QDockWidget* modules_;
    QDockWidget* inspector_;
    QDockWidget* layers_ = nullptr;
    QDockWidget* time_ = nullptr;
    QDockWidget* compare_ = nullptr;
    QDockWidget* input_ = nullptr;
    QDockWidget* problems_ = nullptr;
    bool isUnlocked_ = false;
    bool isLaidOut_ = false;
};

}  // namespace layerlane::ui
