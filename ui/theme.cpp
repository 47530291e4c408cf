#include "ui/theme.h"

#include <QPainter>
#include <QPixmap>
#include <QPixmapCache>

#include <array>
#include <functional>

#include "ui/text.h"

namespace layerlane::ui {
namespace {

/// `draw` paints in a square 16 units wide.
QIcon paintedIcon(const std::function<void(QPainter&)>& draw) {
    constexpr int pixels = 128;
    QPixmap pixmap(pixels, pixels);
    pixmap.fill(Qt::transparent);
    QPainter painter(&pixmap);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.scale(pixels / 16.0, pixels / 16.0);
    draw(painter);
    painter.end();
    return {pixmap};
}

QIcon squareIcon(const QColor& color) {
    return paintedIcon([&](QPainter& painter) {
        painter.setBrush(color);
        painter.drawRoundedRect(QRectF(3, 3, 10, 10), 2, 2);
    });
}

}  // namespace

QColor laneColor(Lane lane) {
    constexpr std::array<QRgb, 4> gpuColors{0x009E73, 0x56B4E9, 0x6A994E, 0x7B68C8};
    if (lane.isGpu()) return gpuColors.at(static_cast<size_t>(lane.gpuIndex()) % gpuColors.size());
    return QRgb(lane.isCpu() ? 0x0072B2 : 0xE69F00);
}

QColor cacheColor() {
    return QRgb(0xCC79A7);
}

QColor workingColor() {
    return QRgb(0x9AA0A6);
}

QColor problemColor() {
    return QRgb(0xD55E00);
}

QColor seriesColor(const LayerSeries& series) {
    using Kind = LayerSeries::Kind;
    if (series.kind == Kind::Cache) return cacheColor();
    return series.kind == Kind::Transfer || series.kind == Kind::Activations ? workingColor()
                                                                             : laneColor(series.lane);
}

QColor blend(const QColor& from, const QColor& to, float share) {
    const auto mix = [share](float a, float b) { return a + (b - a) * share; };
    return QColor::fromRgbF(mix(from.redF(), to.redF()), mix(from.greenF(), to.greenF()),
                            mix(from.blueF(), to.blueF()));
}

QColor mutedText(const QPalette& palette) {
    return blend(palette.color(QPalette::Text), palette.color(QPalette::Base), 0.4F);
}

QLabel* mutedLabel(const QString& text) {
    QLabel* label = plainLabel(text);
    label->setForegroundRole(QPalette::PlaceholderText);
    return label;
}

QLabel* headingLabel(const QString& text, double scale) {
    QLabel* label = plainLabel(text);
    QFont font = label->font();
    font.setBold(true);
    font.setPointSizeF(font.pointSizeF() * scale);
    label->setFont(font);
    return label;
}

QIcon laneIcon(Lane lane) {
    // The tree asks for one with every row that it paints.
    const QString key = "lane-" + toQt(lane.key());
    QPixmap pixmap;
    if (!QPixmapCache::find(key, &pixmap)) {
        pixmap = squareIcon(laneColor(lane)).pixmap(64);
        QPixmapCache::insert(key, pixmap);
    }
    return {pixmap};
}

QIcon runIcon() {
    return paintedIcon([](QPainter& painter) {
        painter.setBrush(laneColor(Lane::gpu(0)));
        painter.drawPolygon(QPolygonF({{4, 2}, {14, 8}, {4, 14}}));
    });
}

QIcon stopIcon() {
    return squareIcon(problemColor());
}

QIcon applicationIcon() {
    return paintedIcon([](QPainter& painter) {
        double step = 0;
        for (const Lane lane : {Lane::gpu(0), Lane::cpu(), Lane::disk()}) {
            painter.setBrush(laneColor(lane));
            painter.drawRoundedRect(QRectF(1, 1.5 + 4.7 * step, 7 + 3.5 * step, 3.6), 1, 1);
            ++step;
        }
    });
}

}  // namespace layerlane::ui
