#include "ui/lanes/card_delegate.h"

#include <QPainter>

#include "ui/common/icons.h"
#include "ui/common/theme.h"

namespace layerlane::ui {
namespace {

void drawTriangle(QPainter& painter, const QPointF& centre, double radius, bool pointsDown) {
    const QPolygonF down({{-1, -0.6}, {1, -0.6}, {0, 0.7}});
    painter.drawPolygon(QTransform()
                            .translate(centre.x(), centre.y())
                            .rotate(pointsDown ? 0 : -90)
                            .scale(radius, radius)
                            .map(down));
}

void drawChip(QPainter& painter, const QRect& chip, const QString& text, const QPalette& palette) {
    if (text.isEmpty()) return;
    const double arrow = chip.height() / 6.0;
    painter.setPen(Qt::NoPen);
    painter.setBrush(palette.base());
    painter.drawRoundedRect(chip, 3, 3);
    painter.setBrush(mutedText(palette));
    drawTriangle(painter, {chip.right() - 2 * arrow, QRectF(chip).center().y() + 0.5}, arrow, true);
    painter.setPen(palette.color(QPalette::Text));
    painter.drawText(chip.adjusted(4, 0, 0, 0), Qt::AlignVCenter, text);
}

}  // namespace

CardGeometry::CardGeometry(const CardFace& face, const QRect& rect, const QFontMetrics& metrics) {
    constexpr int gap = 4;
    const int line = metrics.height() + 2;
    frame = rect.adjusted(face.fold == CardFace::Fold::Member ? line * 3 / 4 : 1, 1, -1, -2);
    const bool folds = face.fold == CardFace::Fold::Folded || face.fold == CardFace::Fold::Unfolded;
    const int top = frame.top() + 3;
    fold = {frame.left(), top, folds ? line : 0, line};

    int right = frame.right() - 2;
    const auto fromRight = [&](int width) {
        if (width > 0) right -= width + gap;
        return QRect(right + gap, top, width, line);
    };
    const auto chip = [&](const QString& text) {
        return fromRight(text.isEmpty() ? 0 : metrics.horizontalAdvance(text) + line);
    };
    pin = fromRight(line - 2);
    precision = chip(face.precision);
    runsOn = chip(face.runsOn);
    size = fromRight(metrics.horizontalAdvance(face.size) + 2);
    title = QRect(QPoint(folds ? fold.right() : frame.left() + 7, top), QPoint(right, top + line - 1));
    leastHeight = line + 9;
    if (title.width() > metrics.horizontalAdvance(face.title)) return;

    for (QRect* part : {&size, &runsOn, &precision}) part->translate(0, line);
    const int slack = frame.right() - 3 - precision.right();
    for (QRect* part : {&runsOn, &precision}) part->translate(slack, 0);
    size.moveLeft(title.left());
    title.setRight(pin.left() - gap);
    leastHeight += line;
    if (size.right() < (runsOn.isEmpty() ? precision : runsOn).left()) return;

    for (QRect* part : {&runsOn, &precision}) part->translate(0, line);
    leastHeight += line;
}

QSize CardDelegate::sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const {
    const auto face = index.data(faceRole).value<CardFace>();
    const CardGeometry geometry(face, list_->viewport()->rect(), option.fontMetrics);
    // By the lane's height, so that the scale is the same on all lanes.
    const double growth = face.fold == CardFace::Fold::Unfolded ? 0 : face.share * 0.45 * list_->height();
    return {0, geometry.leastHeight + static_cast<int>(growth)};
}

void CardDelegate::paint(QPainter* painter, const QStyleOptionViewItem& option,
                         const QModelIndex& index) const {
    const auto face = index.data(faceRole).value<CardFace>();
    const CardGeometry at(face, option.rect, option.fontMetrics);
    const bool isSelected = option.state.testFlag(QStyle::State_Selected);
    const bool hasFocus = option.state.testFlag(QStyle::State_HasFocus);
    const QColor base = option.palette.color(QPalette::Base);
    const QColor color = laneColor(lane_);
    painter->save();
    painter->setRenderHint(QPainter::Antialiasing);
    painter->setPen(
        QPen(hasFocus ? option.palette.color(QPalette::Text) : blend(base, color, isSelected ? 1.0F : 0.5F),
             isSelected ? 2 : 1));
    painter->setBrush(blend(base, color, isSelected ? 0.38F : 0.17F));
    painter->drawRoundedRect(QRectF(at.frame).adjusted(0.5, 0.5, -0.5, -0.5), 4, 4);

    drawChip(*painter, at.precision, face.precision, option.palette);
    drawChip(*painter, at.runsOn, face.runsOn, option.palette);
    pinIcon(face.pinned).paint(painter, at.pin);
    if (!at.fold.isEmpty()) {
        painter->setPen(Qt::NoPen);
        painter->setBrush(mutedText(option.palette));
        drawTriangle(*painter, QRectF(at.fold).center(), at.fold.height() / 4.5,
                     face.fold == CardFace::Fold::Unfolded);
    }
    painter->setPen(option.palette.color(QPalette::Text));
    const bool fits = option.fontMetrics.horizontalAdvance(face.title) < at.title.width();
    painter->drawText(
        at.title, Qt::AlignVCenter,
        fits ? face.title
             : option.fontMetrics.elidedText(face.shortTitle, Qt::ElideMiddle, at.title.width()));
    painter->setPen(shade(option.palette, 0.75F));
    painter->drawText(at.size, Qt::AlignVCenter, face.size);
    painter->restore();
}

}  // namespace layerlane::ui
