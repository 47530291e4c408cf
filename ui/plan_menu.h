#pragma once

#include <QMenu>
#include <QToolBar>
#include <QUndoGroup>

#include "ui/state/document.h"

namespace layerlane::ui {

/// Undo, the planners, and the project's plans.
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

    QWidget& window_;
    Document* document_ = nullptr;
    QUndoGroup histories_;
    QList<QAction*> documentActions_;
    QAction* forAccelerate_ = nullptr;
    QAction* fuse_ = nullptr;
    QAction* plan_ = nullptr;
    QList<QAction*> planChoices_;
    QAction* deletePlan_ = nullptr;
};

}  // namespace layerlane::ui
