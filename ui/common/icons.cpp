#include "ui/common/icons.h"

#include <QApplication>
#include <QIconEngine>
#include <QPainter>

#include <functional>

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
    return paintedIcon([](QPainter& painter) {
        painter.setBrush(laneColor(Lane::gpu(0)));
        painter.drawPolygon(QPolygonF({{4, 2}, {14, 8}, {4, 14}}));
    });
}

QIcon stopIcon() {
    return swatchIcon(problemColor());
}

QIcon pinIcon(bool pinned) {
    return paintedIcon([pinned](QPainter& painter) {
        painter.setPen(QPen(painter.brush(), 1.1));
        if (!pinned) {
            painter.setBrush(Qt::NoBrush);
            painter.setOpacity(0.45);
            painter.setTransform(QTransform().translate(8, 8).rotate(40).translate(-8, -8), true);
        }
        painter.drawPolygon(QPolygonF({{5.5, 2}, {10.5, 2}, {10, 6.5}, {12, 9.5}, {4, 9.5}, {6, 6.5}}));
        painter.drawLine(QLineF(8, 9.5, 8, 14.5));
    });
}

QIcon tieIcon() {
    return paintedIcon([](QPainter& painter) {
        painter.setPen(QPen(painter.brush(), 1.2));
        painter.setBrush(Qt::NoBrush);
        painter.setOpacity(0.75);
        painter.drawRoundedRect(QRectF(1.5, 5.5, 8, 5), 2.5, 2.5);
        painter.drawRoundedRect(QRectF(6.5, 5.5, 8, 5), 2.5, 2.5);
    });
}

QIcon problemIcon(bool isSevere) {
    return paintedIcon([isSevere](QPainter& painter) {
        painter.setBrush(isSevere ? problemColor() : laneColor(Lane::disk()));
        if (isSevere) {
            painter.drawEllipse(QRectF(1, 1, 14, 14));
        } else {
            painter.drawPolygon(QPolygonF({{8, 0.5}, {15.5, 14.5}, {0.5, 14.5}}));
        }
        painter.setBrush(QApplication::palette().base());
        painter.drawRect(QRectF(7.1, 4.5, 1.8, 5));
        painter.drawRect(QRectF(7.1, 10.7, 1.8, 1.8));
    });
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
