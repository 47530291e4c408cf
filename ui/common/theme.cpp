#include "ui/common/theme.h"

#include <QApplication>
#include <QPainter>
#include <QProxyStyle>
#include <QSettings>
#include <QStyleOption>
#include <QToolTip>

#include <algorithm>
#include <array>

namespace layerlane::ui {
namespace {

QPalette paletteOf(const QColor& window, const QColor& base, const QColor& text, const QColor& highlight) {
    QPalette palette(blend(window, base, 0.5F), window);
    const bool isDark = base.lightness() < text.lightness();
    if (isDark) palette.setColor(QPalette::Button, blend(window, text, 0.07F));
    palette.setColor(QPalette::Base, base);
    palette.setColor(QPalette::AlternateBase, blend(base, text, 0.035F));
    palette.setColor(QPalette::Mid, blend(window, text, 0.2F));
    palette.setColor(QPalette::ToolTipBase, base);
    palette.setColor(QPalette::PlaceholderText, blend(text, base, 0.36F));
    palette.setColor(QPalette::Highlight, highlight);
    palette.setColor(QPalette::HighlightedText, Qt::white);
    palette.setColor(QPalette::Link, isDark ? highlight.lighter(170) : highlight);
    for (const auto role :
         {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::ToolTipText}) {
        palette.setColor(role, text);
        palette.setColor(QPalette::Disabled, role, blend(text, window, 0.6F));
    }
    palette.setColor(QPalette::Disabled, QPalette::Light, window);
    return palette;
}

bool isDarkTheme() {
    return QApplication::palette().color(QPalette::Base).lightness() < 128;
}

/// Fusion, the one style that takes every colour from the palette. Its outlines are darker than the window,
/// and so cannot be seen in a dark theme.
class ThemedStyle final : public QProxyStyle {
public:
    ThemedStyle() : QProxyStyle("fusion") {}

    void drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
                       const QWidget* widget) const override {
        if (element == PE_IndicatorDockWidgetResizeHandle && !option->state.testFlag(State_MouseOver)) return;
        QProxyStyle::drawPrimitive(element, option, painter, widget);
        const bool isField = element == PE_IndicatorCheckBox ||
                             (element == PE_FrameLineEdit && !option->state.testFlag(State_HasFocus));
        if (!isField || !isDarkTheme()) return;
        painter->save();
        painter->setPen(shade(option->palette, 0.3F));
        painter->setBrush(Qt::NoBrush);
        painter->drawRect(option->rect.adjusted(0, 0, -1, -1));
        painter->restore();
    }
};

}  // namespace

Theme savedTheme() {
    return static_cast<Theme>(
        std::clamp(QSettings().value("theme").toInt(), 0, static_cast<int>(Theme::Dark)));
}

QPalette lightPalette() {
    return paletteOf(0xF0F1F3, 0xFFFFFF, 0x1C1E21, 0x2B6CB0);
}

void applyTheme(Theme theme) {
    static const bool systemIsDark = isDarkTheme();
    if (theme != savedTheme()) QSettings().setValue("theme", static_cast<int>(theme));
    if (dynamic_cast<ThemedStyle*>(QApplication::style()) == nullptr) QApplication::setStyle(new ThemedStyle);
    const bool isDark = theme == Theme::System ? systemIsDark : theme == Theme::Dark;
    const QPalette palette = isDark ? paletteOf(0x2B2E33, 0x1E2024, 0xE4E6EA, 0x2F6FAE) : lightPalette();
    QApplication::setPalette(palette);
    QToolTip::setPalette(palette);
}

QColor laneColor(Lane lane) {
    constexpr std::array<QRgb, 8> gpuColors{0x009E73, 0x56B4E9, 0x7B68C8, 0x8AAE2E,
                                            0xB5654A, 0x2BB8B0, 0xB04FC0, 0xB8A11E};
    if (!lane.host().isHere() && !lane.isDisk()) {
        // Computers take their colours in the order in which they are first shown.
        static std::map<Host, size_t> turns;
        const size_t turn = turns.try_emplace(lane.host(), turns.size()).first->second;
        const size_t color = 2 + 3 * turn + (lane.isGpu() ? static_cast<size_t>(lane.gpuIndex()) + 1 : 0);
        return QColor(gpuColors.at(color % gpuColors.size())).darker(lane.isGpu() ? 135 : 100);
    }
    if (lane.isGpu()) return gpuColors.at(static_cast<size_t>(lane.gpuIndex()) % gpuColors.size());
    return QRgb(lane.isCpu() ? 0x0072B2 : 0xE69F00);
}

QColor cacheColor() {
    return QRgb(0xCC79A7);
}

QColor networkColor() {
    // No plot shows both.
    return cacheColor();
}

QColor workingColor() {
    return QRgb(0x9AA0A6);
}

QColor speedupColor(Lane lane, const QPalette& palette) {
    return blend(palette.color(QPalette::Base), laneColor(lane), 0.45F);
}

QColor hitColor() {
    return QRgb(0xD6336C);
}

QColor problemColor() {
    return QRgb(isDarkTheme() ? 0xFF8A4C : 0xC24E00);
}

QColor planColor(size_t index) {
    constexpr std::array<QRgb, 4> colors{0xD6336C, 0x9467E0, 0xA0703C, 0x8A9A1B};
    return colors.at(index % colors.size());
}

QColor seriesColor(const LayerSeries& series) {
    using Kind = LayerSeries::Kind;
    // Paul Tol's muted and light sets, which colour-blind people can tell apart too.
    constexpr std::array<QRgb, 12> kinds{0x9AA0A6, 0x4477AA, 0x88CCEE, 0x44AA99, 0x228833, 0xDDCC77,
                                         0xEE8866, 0xCC6677, 0xAA4499, 0x999933, 0x8877DD, 0xBBCC33};
    if (series.kind == Kind::Loss) return kinds.at(series.position % kinds.size());
    if (series.kind == Kind::Cache) return cacheColor();
    if (series.kind == Kind::Network) return networkColor();
    return series.kind == Kind::Transfer || series.kind == Kind::Activations ? workingColor()
                                                                             : laneColor(series.lane);
}

QColor paler(const QColor& color, const QPalette& palette) {
    return blend(color, Qt::white, palette.color(QPalette::Base).lightness() < 128 ? 0.25F : 0.4F);
}

QColor blend(const QColor& from, const QColor& to, float share) {
    const auto mix = [share](float a, float b) { return a + (b - a) * share; };
    return QColor::fromRgbF(mix(from.redF(), to.redF()), mix(from.greenF(), to.greenF()),
                            mix(from.blueF(), to.blueF()));
}

QColor mutedText(const QPalette& palette) {
    return shade(palette, 0.64F);
}

QColor shade(const QPalette& palette, float share) {
    return blend(palette.color(QPalette::Base), palette.color(QPalette::Text), share);
}

}  // namespace layerlane::ui
