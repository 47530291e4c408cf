#include "ui/plots/legend.h"

namespace layerlane::ui {

std::vector<QRect> Legend::arrange() const {
    constexpr int margin = 8;
    const QFontMetrics metrics(parentPlot()->xAxis->tickLabelFont());
    std::vector<QRect> places;
    QPoint corner(margin, 0);
    for (const Entry& entry : entries_) {
        const int width = metrics.height() + 2 + metrics.horizontalAdvance(entry.text);
        if (corner.x() > margin && corner.x() + width > parentPlot()->viewport().width())
            corner = {margin, corner.y() + metrics.height()};
        places.emplace_back(corner, QSize(width + 2, metrics.height()));
        corner.rx() += width + margin;
    }
    return places;
}

QSize Legend::minimumOuterSizeHint() const {
    return {0, entries_.empty() ? 1 : arrange().back().bottom() + 1};
}

void Legend::draw(QCPPainter* painter) {
    const std::vector<QRect> places = arrange();
    painter->setFont(parentPlot()->xAxis->tickLabelFont());
    painter->setAntialiasing(true);
    for (size_t index = 0; index < places.size(); ++index) {
        const Entry& entry = entries_[index];
        const QRect place = places[index].translated(outerRect().topLeft());
        const double side = place.height();
        const QPointF centre(place.left() + side / 2, place.top() + side / 2);
        if (entry.mark == Entry::Mark::Box) {
            painter->fillRect(QRectF(centre - QPointF(side, side) / 3, QSizeF(side, side) / 1.5),
                              entry.color);
        } else if (entry.mark == Entry::Mark::Diamond) {
            const QCPScatterStyle diamond(QCPScatterStyle::ssDiamond, entry.color, Qt::transparent, 7);
            diamond.applyTo(painter, QPen(entry.color));
            diamond.drawShape(painter, centre);
        } else {
            const bool isSolid = entry.mark == Entry::Mark::Line;
            painter->setPen(QPen(entry.color, isSolid ? 2 : 1, isSolid ? Qt::SolidLine : Qt::DashLine));
            painter->drawLine(centre - QPointF(side / 2 - 1, 0), centre + QPointF(side / 2 - 1, 0));
        }
        painter->setPen(parentPlot()->xAxis->tickLabelColor());
        painter->drawText(place.adjusted(place.height() + 2, 0, 0, 0), Qt::AlignVCenter, entry.text);
    }
}

}  // namespace layerlane::ui
