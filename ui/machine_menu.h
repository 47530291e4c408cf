#pragma once

#include <QMenu>
#include <QToolBar>

#include "ui/state/workbench.h"

namespace layerlane::ui {

/// Where models run, and which machine is planned for.
class MachineMenu : public QMenu {
    Q_OBJECT

public:
    MachineMenu(QWidget& window, QToolBar& toolBar, Workbench& workbench);

    void askToConnect();
    /// Null while no document may be edited.
    void follow(Document* document);

private:
    void addPlanningActions();
    void listMyMachines();
    void askToAddComputer();
    void listComputers();

    QWidget& window_;
    Workbench& workbench_;
    Document* document_ = nullptr;
    QAction* button_;
    QAction* check_ = nullptr;
    QAction* addComputer_ = nullptr;
    QMenu* removeComputer_ = nullptr;
    QAction* leave_ = nullptr;
    QAction* realMachine_ = nullptr;
    QAction* describe_ = nullptr;
    QMenu* forget_ = nullptr;
    QList<QAction*> myMachines_;
    QAction* addGpu_ = nullptr;
    QAction* removeGpu_ = nullptr;
};

}  // namespace layerlane::ui
