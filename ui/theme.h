#pragma once

#include <QColor>
#include <QIcon>
#include <QLabel>

#include "core/plan/lane.h"
#include "core/profile/layer_series.h"

namespace layerlane::ui {

/// From the Okabe-Ito palette, which colour-blind people can tell apart.
QColor laneColor(Lane lane);
QColor seriesColor(const LayerSeries& series);
QColor cacheColor();
QColor workingColor();
QColor problemColor();

/// `share` of the way from `from` to `to`.
QColor blend(const QColor& from, const QColor& to, float share);
QColor mutedText(const QPalette& palette);

QLabel* mutedLabel(const QString& text = {});
QLabel* headingLabel(const QString& text, double scale = 1);

QIcon laneIcon(Lane lane);
QIcon runIcon();
QIcon stopIcon();
QIcon applicationIcon();

}  // namespace layerlane::ui
