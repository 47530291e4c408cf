#include "ui/card_list.h"

#include <QContextMenuEvent>
#include <QPainter>
#include <QStyledItemDelegate>

#include <algorithm>

#include "ui/module_drag.h"
#include "ui/placement_menu.h"
#include "ui/text.h"
#include "ui/theme.h"

namespace layerlane::ui {
namespace {

constexpr int detailRole = Qt::UserRole;
constexpr int precisionRole = Qt::UserRole + 1;

/// The control at a card's right end that shows and changes its stored precision.
QRect precisionChip(const QRect& card, const QFontMetrics& metrics) {
    const int width = metrics.horizontalAdvance(QStringLiteral("bf16 ▾")) + 8;
    return {card.right() - width - 5, card.top() + 4, width, card.height() - 9};
}

class CardDelegate final : public QStyledItemDelegate {
public:
    CardDelegate(const QColor& color, QObject* parent) : QStyledItemDelegate(parent), color_(color) {}

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& /*index*/) const override {
        return {0, option.fontMetrics.height() + 14};
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option,
               const QModelIndex& index) const override {
        const bool selected = option.state.testFlag(QStyle::State_Selected);
        const QColor base = option.palette.color(QPalette::Base);
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setPen(QPen(blend(base, color_, selected ? 1.0F : 0.45F), selected ? 2 : 1));
        painter->setBrush(blend(base, color_, selected ? 0.3F : 0.13F));
        painter->drawRoundedRect(QRectF(option.rect).adjusted(1.5, 1.5, -1.5, -2.5), 4, 4);

        const QRect chip = precisionChip(option.rect, option.fontMetrics);
        painter->setPen(Qt::NoPen);
        painter->setBrush(base);
        painter->drawRoundedRect(chip, 3, 3);
        painter->setPen(option.palette.color(QPalette::Text));
        painter->drawText(chip, Qt::AlignCenter, index.data(precisionRole).toString() + QStringLiteral(" ▾"));

        const QRect inside = option.rect.adjusted(9, 0, -chip.width() - 12, -1);
        const QString detail = index.data(detailRole).toString();
        const int titleWidth = inside.width() - option.fontMetrics.horizontalAdvance(detail) - 8;
        painter->setPen(option.palette.color(QPalette::Text));
        painter->drawText(
            inside, Qt::AlignVCenter,
            option.fontMetrics.elidedText(index.data().toString(), Qt::ElideMiddle, titleWidth));
        painter->setPen(mutedText(option.palette));
        painter->drawText(inside, Qt::AlignVCenter | Qt::AlignRight, detail);
        painter->restore();
    }

private:
    QColor color_;
};

}  // namespace

CardList::CardList(Document& document, Lane lane, QWidget* parent)
    : QListWidget(parent), document_(document), lane_(lane) {
    setAccessibleName(tr("Modules on %1").arg(toQt(lane.label())));
    setFrameShape(NoFrame);
    setItemDelegate(new CardDelegate(laneColor(lane), this));
    setSelectionMode(ExtendedSelection);
    setDragDropMode(DragOnly);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setMinimumHeight(fontMetrics().height() * 2);
    viewport()->setAutoFillBackground(false);
    connect(this, &QListWidget::itemSelectionChanged, this, &CardList::publishSelection);
    connect(&document, &Document::selectionChanged, this, &CardList::followSelection);
}

void CardList::setCards(std::vector<Card> cards) {
    std::erase_if(cards, [this](const Card& card) { return card.placement.lane != lane_; });
    const QSignalBlocker notTheUsersDoing(this);
    clear();
    cards_ = std::move(cards);
    for (const Card& card : cards_) {
        const QString runsOn = toQt(card.placement.runsOn.label());
        const bool streamsToGpu = card.placement.isStreamed() && card.placement.runsOn.isGpu();
        auto* item = new QListWidgetItem(toQt(card.title), this);
        const QString precision = precisionText(card.placement.precision, document_.model().dtype);
        item->setData(precisionRole, precision);
        item->setData(detailRole, (card.placement.pinned ? tr("pinned   ") : QString()) +
                                      (streamsToGpu ? QStringLiteral("→ %1   ").arg(runsOn) : QString()) +
                                      bytesText(card.bytes));
        item->setToolTip(plainToolTip(
            tr("%1\n%2 as %3, runs on %4").arg(item->text(), bytesText(card.bytes), precision, runsOn)));
    }
    followSelection();
}

void CardList::publishSelection() {
    ModuleIds modules;
    for (int row = 0; row < count(); ++row) {
        if (item(row)->isSelected())
            std::ranges::copy(cards_[static_cast<size_t>(row)].modules, std::back_inserter(modules));
    }
    document_.select(modules);
}

void CardList::followSelection() {
    const QSignalBlocker notTheUsersDoing(this);
    for (int row = 0; row < count(); ++row) {
        item(row)->setSelected(
            std::ranges::includes(document_.selection(), cards_[static_cast<size_t>(row)].modules));
    }
}

void CardList::startDrag(Qt::DropActions /*actions*/) {
    // The selection may reach into other lanes, but what is dragged is this lane's cards.
    publishSelection();
    dragSelection(*this, document_);
}

void CardList::mousePressEvent(QMouseEvent* event) {
    QListWidgetItem* card = itemAt(event->position().toPoint());
    const QRect chip = precisionChip(visualItemRect(card), fontMetrics());
    if (card == nullptr || event->button() != Qt::LeftButton || !chip.contains(event->position().toPoint())) {
        QListWidget::mousePressEvent(event);
        return;
    }
    if (!card->isSelected()) setCurrentItem(card, QItemSelectionModel::ClearAndSelect);
    publishSelection();
    showPrecisionMenu(*this, document_, viewport()->mapToGlobal(chip.bottomLeft()));
}

void CardList::contextMenuEvent(QContextMenuEvent* event) {
    publishSelection();
    showPlacementMenu(*this, document_, event->globalPos());
}

void CardList::paintEvent(QPaintEvent* event) {
    QListWidget::paintEvent(event);
    if (count() > 0) return;
    QPainter painter(viewport());
    painter.setPen(mutedText(palette()));
    painter.drawText(viewport()->rect(), Qt::AlignCenter, tr("Drop modules here"));
}

}  // namespace layerlane::ui
