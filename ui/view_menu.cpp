#include "ui/view_menu.h"

#include <QActionGroup>

#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace layerlane::ui {

ViewMenu::ViewMenu(QWidget& window) : QMenu(tr("&View"), &window) {
    workspaceActions_ << addAction(tr("&Filter Modules"), QKeySequence::Find, this,
                                   [this] { workspace_->focusFilter(); });
    addSeparator();
    afterPanels_ = addSeparator();
    unlock_ = named(addAction(tr("&Unlock Panels to Rearrange Them"), this,
                              [this](bool unlocked) { workspace_->setUnlocked(unlocked); }),
                    "unlock-panels");
    unlock_->setCheckable(true);
    workspaceActions_ << unlock_
                      << named(addAction(tr("&Reset Panels"), this, [this] { workspace_->resetLayout(); }),
                               "reset-panels");
    addSeparator();
    addThemes();
    follow(nullptr);
}

void ViewMenu::addThemes() {
    auto* group = new QActionGroup(this);
    for (const auto& [theme, text] :
         {std::pair(Theme::System, tr("&System's Theme")), std::pair(Theme::Light, tr("&Light Theme")),
          std::pair(Theme::Dark, tr("&Dark Theme"))}) {
        QAction* action = addAction(text, this, [chosen = theme] { applyTheme(chosen); });
        action->setCheckable(true);
        action->setChecked(theme == savedTheme());
        group->addAction(action);
    }
}

void ViewMenu::follow(Workspace* workspace) {
    workspace_ = workspace;
    for (QAction* action : std::as_const(workspaceActions_)) action->setEnabled(workspace != nullptr);
    unlock_->setChecked(false);
    if (workspace == nullptr) return;
    for (QDockWidget* dock : workspace->docks()) insertAction(afterPanels_, dock->toggleViewAction());
}

}  // namespace layerlane::ui
