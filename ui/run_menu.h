#pragma once

#include <QMenu>
#include <QToolBar>

#include "ui/state/workbench.h"

namespace layerlane::ui {

/// Running, verifying and serving the plan.
class RunMenu : public QMenu {
    Q_OBJECT

public:
    RunMenu(QWidget& window, QToolBar& toolBar, Workbench& workbench);

    /// Null while nothing is open.
    void follow(const Document* document);

private:
    void askForPort();

    QWidget& window_;
    Workbench& workbench_;
    QAction* run_;
    QAction* stop_;
    QAction* verify_;
    QAction* serve_;
};

}  // namespace layerlane::ui
