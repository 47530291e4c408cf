#pragma once

#include <QWidget>

#include "ui/document.h"

namespace layerlane::ui {

/// The menu that does for the selection what dragging does, and chooses where it runs and how it is stored.
void showPlacementMenu(QWidget& parent, Document& document, const QPoint& screenPosition);

/// Its choice of precision alone.
void showPrecisionMenu(QWidget& parent, Document& document, const QPoint& screenPosition);

}  // namespace layerlane::ui
