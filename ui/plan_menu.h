#pragma once

#include <QMenu>
#include <QToolBar>
#include <QUndoGroup>

#include "ui/state/document.h"

namespace layerlane::ui {

/// Undo, the planners, the project's plans, and the choice of machine.
class PlanMenu : public QMenu {
    Q_OBJECT

public:
    PlanMenu(QWidget& window, QToolBar& toolBar);

    /// Null while no document may be edited.
    void follow(Document* document);

private:
    void addHistoryActions(QToolBar& toolBar);
    void addPlannerActions(QToolBar& toolBar);
    void addFuseAction(QToolBar& toolBar);
    void addPlanActions(QToolBar& toolBar);
    void listPlans(QMenu& menu);
    void addMachineActions(QToolBar& toolBar);

    QWidget& window_;
    Document* document_ = nullptr;
    QUndoGroup histories_;
    QList<QAction*> documentActions_;
    QAction* forAccelerate_ = nullptr;
    QAction* fuse_ = nullptr;
    QAction* plan_ = nullptr;
    QList<QAction*> planChoices_;
    QAction* deletePlan_ = nullptr;
    QAction* machine_ = nullptr;
    QAction* thisComputer_ = nullptr;
    QAction* addGpu_ = nullptr;
    QAction* removeGpu_ = nullptr;
};

}  // namespace layerlane::ui
