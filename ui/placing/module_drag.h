#pragma once

#include <QMimeData>
#include <QWidget>

#include "ui/state/document.h"

namespace layerlane::ui {

/// Modules travel by path, so that a drag from another window can only ever mean the same module.
QMimeData* encodeModules(const Outline& outline, const ModuleIds& modules);
/// Those that this outline has, and that have weights to move.
ModuleIds decodeModules(const Outline& outline, const QMimeData& data);

/// Drags the document's selection, shown as a small card.
void dragSelection(QWidget& source, const Document& document);

}  // namespace layerlane::ui
