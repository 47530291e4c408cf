#pragma once

#include <QIcon>

#include "core/plan/lane.h"

// Painted when they are shown, so they are sharp at any scale and follow the theme.
namespace layerlane::ui {

QIcon laneIcon(Lane lane);
QIcon swatchIcon(const QColor& color);
QIcon runIcon();
QIcon stopIcon();
QIcon pinIcon(bool pinned);
QIcon tieIcon();
QIcon problemIcon(bool isSevere);
QIcon applicationIcon();

}  // namespace layerlane::ui
