#pragma once

#include <QToolButton>

#include "ui/common/text.h"

namespace layerlane::ui {

inline QToolButton* makeToolButton(const char* name, const QString& text, const QString& meaning) {
    auto* button = named(new QToolButton, name);
    button->setText(text);
    button->setToolTip(meaning);
    button->setAccessibleName(meaning);
    return button;
}

/// It has no frame until the pointer is over it.
inline QToolButton* makeIconButton(const char* name, const QIcon& icon, const QString& meaning) {
    QToolButton* button = makeToolButton(name, {}, meaning);
    button->setIcon(icon);
    button->setIconSize(QSize(1, 1) * (button->fontMetrics().height() + 1));
    button->setAutoRaise(true);
    return button;
}

}  // namespace layerlane::ui
