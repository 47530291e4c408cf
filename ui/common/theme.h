#pragma once

#include <QColor>
#include <QPalette>

#include "core/plan/machine/lane.h"
#include "core/report/profile/layer_series.h"

namespace layerlane::ui {

enum class Theme : uint8_t { System, Light, Dark };

/// As the user last chose.
Theme savedTheme();
/// For the whole application, now and at later starts.
void applyTheme(Theme theme);

QPalette lightPalette();

/// The CPU, the disk and the first two cards have colours of the Okabe-Ito palette, which colour-blind people
/// can tell apart.
QColor laneColor(Lane lane);
QColor seriesColor(const LayerSeries& series);
QColor cacheColor();
QColor networkColor();
QColor workingColor();
/// For what a lane holds of the slower ones: stand-ins and cached experts.
QColor speedupColor(Lane lane, const QPalette& palette);
/// For an expert that was found in a cache.
QColor hitColor();
QColor problemColor();
/// For a plan that is drawn over the active one.
QColor planColor(size_t index);

/// For what is predicted. It stays clear of a dark background.
QColor paler(const QColor& color, const QPalette& palette);
/// `share` of the way from `from` to `to`.
QColor blend(const QColor& from, const QColor& to, float share);
QColor mutedText(const QPalette& palette);
/// `share` of the way from the background to the text.
QColor shade(const QPalette& palette, float share);

}  // namespace layerlane::ui
