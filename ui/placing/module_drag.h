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

/// A cache travels as the lane that holds it.
QMimeData* encodeCache(Lane lane);
std::optional<Lane> decodeCache(const Machine& machine, const QMimeData& data);
void dragCache(QWidget& source, Lane lane);

}  // namespace layerlane::ui
