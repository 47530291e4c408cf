#include "ui/common/icons.h"

#include <QApplication>
#include <QIconEngine>
#include <QPainter>
#include <QSvgRenderer>

#include <functional>

#include "core/base/resources.h"
#include "ui/common/theme.h"

namespace layerlane::ui {
namespace {

class PaintedIcon final : public QIconEngine {
public:
    /// It paints in a square 16 units wide. The brush starts as the colour of text.
    using Draw = std::function<void(QPainter&)>;

    explicit PaintedIcon(Draw draw) : draw_(std::move(draw)) {}

    QIconEngine* clone() const override { return new PaintedIcon(draw_); }
    QList<QSize> availableSizes(QIcon::Mode /*mode*/, QIcon::State /*state*/) override {
        return {{16, 16}, {32, 32}, {64, 64}, {256, 256}};
    }

    void paint(QPainter* painter, const QRect& rect, QIcon::Mode mode, QIcon::State /*state*/) override {
        const double side = std::min(rect.width(), rect.height());
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setOpacity(mode == QIcon::Disabled ? 0.3 : 1);
        painter->translate(QRectF(rect).center() - QPointF(side, side) / 2);
        painter->scale(side / 16, side / 16);
        painter->setPen(Qt::NoPen);
        painter->setBrush(QApplication::palette().color(mode == QIcon::Selected ? QPalette::HighlightedText
                                                                                : QPalette::Text));
        draw_(*painter);
        painter->restore();
    }

    QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
        QPixmap image(size);
        image.fill(Qt::transparent);
        QPainter painter(&image);
        paint(&painter, image.rect(), mode, state);
        return image;
    }

private:
    Draw draw_;
};

QIcon paintedIcon(PaintedIcon::Draw draw) {
    return QIcon(new PaintedIcon(std::move(draw)));
}

/// An icon from resources/. Each time it is painted, the file's `currentColor` becomes what `ink` gives, or
/// else the colour of text, and its `Canvas` becomes the theme's background.
QIcon svgIcon(std::string_view name, QColor (*ink)() = nullptr) {
    return paintedIcon([file = resource(name), ink](QPainter& painter) {
        QByteArray svg = QByteArray::fromStdString(std::string(file));
        svg.replace("currentColor", (ink != nullptr ? ink() : painter.brush().color()).name().toLatin1());
        svg.replace("Canvas", QApplication::palette().color(QPalette::Base).name().toLatin1());
        QSvgRenderer(svg).render(&painter, QRectF(0, 0, 16, 16));
    });
}

}  // namespace

QIcon swatchIcon(const QColor& color) {
    return paintedIcon([color](QPainter& painter) {
        painter.setBrush(color);
        painter.drawRoundedRect(QRectF(3, 3, 10, 10), 2, 2);
    });
}

QIcon laneIcon(Lane lane) {
    return swatchIcon(laneColor(lane));
}

QIcon lanesIcon(const std::map<Lane, int64_t>& amounts) {
    return paintedIcon([amounts](QPainter& painter) {
        double total = 0;
        for (const auto& [lane, amount] : amounts) total += static_cast<double>(amount);
        double left = 1;
        for (const auto& [lane, amount] : amounts) {
            const double width = 14 * static_cast<double>(amount) / std::max(total, 1.0);
            painter.fillRect(QRectF(left, 3, width, 10), laneColor(lane));
            left += width;
        }
    });
}

QIcon runIcon() {
    return svgIcon("icons/run.svg", [] { return laneColor(Lane::gpu(0)); });
}

QIcon stopIcon() {
    return swatchIcon(problemColor());
}

QIcon pinIcon(bool pinned) {
    return svgIcon(pinned ? "icons/pinned.svg" : "icons/unpinned.svg");
}

QIcon tieIcon() {
    return svgIcon("icons/tie.svg");
}

QIcon copyIcon() {
    return svgIcon("icons/copy.svg");
}

QIcon editIcon() {
    return svgIcon("icons/edit.svg");
}

QIcon againIcon() {
    return svgIcon("icons/again.svg");
}

QIcon problemIcon(bool isSevere) {
    if (isSevere) return svgIcon("icons/error.svg", problemColor);
    return svgIcon("icons/warning.svg", [] { return laneColor(Lane::disk()); });
}

QIcon applicationIcon() {
    return svgIcon("icons/layerlane.svg");
}

}  // namespace layerlane::ui
