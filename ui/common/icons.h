#pragma once

#include <QIcon>

#include <map>

#include "core/plan/machine/lane.h"

// Icons are painted when they are shown, so they are sharp at any scale and follow the theme. Their shapes
// are in resources/icons, except for the plain swatches and stripes.
namespace layerlane::ui {

QIcon laneIcon(Lane lane);
/// A stripe for each lane, as wide as its amount.
QIcon lanesIcon(const std::map<Lane, int64_t>& amounts);
QIcon swatchIcon(const QColor& color);
QIcon runIcon();
QIcon stopIcon();
QIcon pinIcon(bool pinned);
QIcon tieIcon();
QIcon copyIcon();
QIcon editIcon();
QIcon againIcon();
QIcon problemIcon(bool isSevere);
QIcon applicationIcon();

}  // namespace layerlane::ui
