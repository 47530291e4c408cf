#pragma once

#include <QMenu>
#include <QToolBar>
#include <QToolButton>

#include "ui/common/text.h"

namespace layerlane::ui {

inline void addMenuButton(QToolBar& toolBar, QAction* action, QMenu* menu,
                          QToolButton::ToolButtonPopupMode mode) {
    toolBar.addAction(action);
    auto* button = qobject_cast<QToolButton*>(toolBar.widgetForAction(action));
    button->setMenu(menu);
    button->setPopupMode(mode);
}

/// A name of the user's, made fit for such a button.
inline QString shortened(const QString& name, const QFontMetrics& metrics) {
    return withoutMnemonic(metrics.elidedText(name, Qt::ElideRight, metrics.height() * 9));
}

}  // namespace layerlane::ui
