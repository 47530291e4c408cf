#pragma once

#include <QMenu>
#include <QPointer>

#include "ui/workspace.h"

namespace layerlane::ui {

/// The panels and the theme.
class ViewMenu : public QMenu {
    Q_OBJECT

public:
    explicit ViewMenu(QWidget& window);

    /// Null while nothing is open.
    void follow(Workspace* workspace);

private:
    void addThemes();

    QPointer<Workspace> workspace_;
    QList<QAction*> workspaceActions_;
    QAction* afterPanels_;
    QAction* unlock_;
};

}  // namespace layerlane::ui
