#pragma once

#include <QMenu>
#include <QToolBar>
#include <QUndoGroup>

#include "ui/document.h"

namespace layerlane::ui {

/// Undo, the planners, and the choice of machine.
class PlanMenu : public QMenu {
    Q_OBJECT

public:
    PlanMenu(QWidget& window, QToolBar& toolBar);

    /// Null while no document may be edited.
    void follow(Document* document);

private:
    void addHistoryActions(QToolBar& toolBar);
    void addPlannerActions(QToolBar& toolBar);
    void addMachineActions(QToolBar& toolBar);

    QWidget& window_;
    Document* document_ = nullptr;
    QUndoGroup histories_;
    QList<QAction*> documentActions_;
    QAction* forAccelerate_ = nullptr;
    QAction* machine_ = nullptr;
    QAction* thisComputer_ = nullptr;
    QAction* addGpu_ = nullptr;
    QAction* removeGpu_ = nullptr;
};

/// Gives the action the name that tests and accessibility tools find it by.
inline QAction* named(QAction* action, const char* name) {
    action->setObjectName(name);
    return action;
}

}  // namespace layerlane::ui
