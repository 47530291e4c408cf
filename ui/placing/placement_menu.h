#pragma once

#include <QMenu>

#include "ui/state/document.h"

// Menus that do for the selection what dragging does, and choose where it runs and how it is stored.
namespace layerlane::ui {

/// The outermost selected modules that have weights.
ModuleIds movableSelection(const Document& document);

/// Ctrl+1 for the first lane, and so on; empty past the ninth.
QKeySequence keyOfLane(size_t position);
QKeySequence pinKey();
QKeySequence everyLayerKey();
void selectInEveryLayer(Document& document);

void addPlacementActions(QMenu& menu, Document& document);
void addRunsOnActions(QMenu& menu, Document& document);
void addPrecisionActions(QMenu& menu, Document& document);

/// Pops up a menu that one of the above fills.
void showMenu(QWidget& parent, Document& document, const QPoint& screenPosition,
              void (*fill)(QMenu&, Document&) = &addPlacementActions);

}  // namespace layerlane::ui
