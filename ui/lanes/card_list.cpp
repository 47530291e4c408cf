#include "ui/lanes/card_list.h"

#include <QContextMenuEvent>
#include <QPainter>
#include <QScrollBar>

#include <algorithm>

#include "core/base/control_characters.h"
#include "core/base/strings.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/placing/module_drag.h"
#include "ui/placing/placement_menu.h"
#include "ui/state/edits.h"

namespace layerlane::ui {

CardList::CardList(Document& document, Lane lane, QWidget* parent)
    : QListWidget(parent), document_(document), lane_(lane) {
    setAccessibleName(tr("Modules on %1").arg(toQt(lane.label())));
    setFrameShape(NoFrame);
    setItemDelegate(new CardDelegate(lane, this));
    setSelectionMode(ExtendedSelection);
    setDragDropMode(DragOnly);
    setResizeMode(Adjust);
    setVerticalScrollMode(ScrollPerPixel);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setMinimumHeight(fontMetrics().height() * 3);
    viewport()->setAutoFillBackground(false);
    connect(this, &QListWidget::itemSelectionChanged, this, &CardList::publishSelection);
    connect(&document, &Document::selectionChanged, this, &CardList::followSelection);
}

void CardList::setCards(std::vector<Card> cards) {
    std::erase_if(cards, [this](const Card& card) { return card.placement.lane != lane_; });
    std::ranges::sort(cards, {},
                      [](const Card& card) { return std::pair(-card.stored.bytes(), card.modules.front()); });
    cards_ = std::move(cards);
    rebuild();
}

void CardList::rebuild() {
    const QSignalBlocker notTheUsersDoing(this);
    const int scrolled = verticalScrollBar()->value();
    const int current = currentRow();
    clear();
    modules_.clear();
    for (const Card& card : cards_) {
        using Fold = CardFace::Fold;
        const bool isUnfolded =
            card.modules.size() > 1 &&
            std::ranges::any_of(card.modules, [this](ModuleId id) { return unfolded_.contains(id); });
        addRow(card, isUnfolded ? Fold::Unfolded : card.modules.size() > 1 ? Fold::Folded : Fold::None);
        for (const ModuleId id : isUnfolded ? card.modules : ModuleIds())
            addRow({document_.outline().shortName(id),
                    {id},
                    card.placement,
                    StoredSummary(document_.layout(), id)},
                   Fold::Member);
    }
    setCurrentRow(std::min(current, count() - 1), QItemSelectionModel::NoUpdate);
    followSelection();
    doItemsLayout();
    verticalScrollBar()->setValue(scrolled);
}

void CardList::addRow(const Card& card, CardFace::Fold fold) {
    const Placement& placement = card.placement;
    const bool choosesDevice = !lane_.isGpu() && document_.machine().gpuCount(lane_.host()) > 0;
    const CardFace face{
        toQt(printableLine(card.title)),
        toQt(printableLine(card.shortTitle.empty() ? card.title : card.shortTitle)),
        bytesText(card.stored.bytes()),
        toQt(card.stored.briefTypes()),
        choosesDevice ? tr("on %1").arg(
                            toQt(placement.runsOn.label()) +
                            (placement.promptOn.isGpu() ? "+" + toQt(placement.promptOn.label()) : QString()))
                      : QString(),
        placement.pinned,
        fold,
        static_cast<double>(card.stored.bytes()) /
            static_cast<double>(std::max<int64_t>(document_.outline()[rootModule].bytes, 1))};
    const QString description =
        tr("%1\n%2 as %3, runs on %4%5")
            .arg(face.title, face.size, toQt(join(card.stored.types(), ", ")),
                 toQt(placement.describeDevice()), face.pinned ? tr(", pinned") : QString());
    auto* item = new QListWidgetItem(face.title);
    item->setData(CardDelegate::faceRole, QVariant::fromValue(face));
    item->setData(Qt::AccessibleTextRole, description);
    item->setToolTip(plainToolTip(description));
    addItem(item);
    modules_.push_back(card.modules);
}

CardFace CardList::faceOf(int row) const {
    return item(row)->data(CardDelegate::faceRole).value<CardFace>();
}

CardGeometry CardList::geometryOf(int row) const {
    return {faceOf(row), visualItemRect(item(row)), fontMetrics()};
}

void CardList::setUnfolded(int row, bool unfolded) {
    if (row < 0 || modules_[static_cast<size_t>(row)].size() < 2) return;
    // Every member is marked, so that the card stays open when any one of them is dragged out.
    for (const ModuleId id : modules_[static_cast<size_t>(row)]) {
        unfolded_.erase(id);
        if (unfolded) unfolded_.insert(id);
    }
    rebuild();
}

void CardList::publishSelection() {
    ModuleIds modules;
    for (int row = 0; row < count(); ++row) {
        if (item(row)->isSelected())
            std::ranges::copy(modules_[static_cast<size_t>(row)], std::back_inserter(modules));
    }
    document_.select(std::move(modules));
}

void CardList::followSelection() {
    const QSignalBlocker notTheUsersDoing(this);
    const auto isSelected = [this](ModuleId id) {
        return std::ranges::binary_search(document_.selection(), id);
    };
    for (int row = 0; row < count(); ++row)
        item(row)->setSelected(std::ranges::all_of(modules_[static_cast<size_t>(row)], isSelected));
    viewport()->update();
}

void CardList::startDrag(Qt::DropActions /*actions*/) {
    // The selection may reach into other lanes, but what is dragged is this lane's cards.
    publishSelection();
    dragSelection(*this, document_);
}

bool CardList::pressControl(const QPoint& point) {
    const int row = indexAt(point).row();
    if (row < 0) return false;
    const CardGeometry card = geometryOf(row);
    if (card.fold.contains(point)) {
        setUnfolded(row, faceOf(row).fold == CardFace::Fold::Folded);
        return true;
    }
    const bool isOnPrecision = card.precision.contains(point);
    if (!isOnPrecision && !card.runsOn.contains(point) && !card.pin.contains(point)) return false;
    document_.select(modules_[static_cast<size_t>(row)]);
    if (card.pin.contains(point)) {
        edits::togglePin(document_, document_.selection());
    } else {
        showMenu(*this, document_,
                 viewport()->mapToGlobal((isOnPrecision ? card.precision : card.runsOn).bottomLeft()),
                 isOnPrecision ? &addPrecisionActions : &addRunsOnActions);
    }
    return true;
}

void CardList::mousePressEvent(QMouseEvent* event) {
    isPressingControl_ = event->button() == Qt::LeftButton && pressControl(event->position().toPoint());
    if (!isPressingControl_) QListWidget::mousePressEvent(event);
}

void CardList::mouseMoveEvent(QMouseEvent* event) {
    if (!isPressingControl_) QListWidget::mouseMoveEvent(event);
}

void CardList::mouseReleaseEvent(QMouseEvent* event) {
    if (!std::exchange(isPressingControl_, false)) QListWidget::mouseReleaseEvent(event);
}

void CardList::mouseDoubleClickEvent(QMouseEvent* event) {
    const int row = indexAt(event->position().toPoint()).row();
    isPressingControl_ = true;
    if (row >= 0 && !pressControl(event->position().toPoint()))
        setUnfolded(row, faceOf(row).fold == CardFace::Fold::Folded);
}

void CardList::keyPressEvent(QKeyEvent* event) {
    if (event->key() == Qt::Key_Right || event->key() == Qt::Key_Left) {
        setUnfolded(currentRow(), event->key() == Qt::Key_Right);
    } else {
        QListWidget::keyPressEvent(event);
    }
}

void CardList::contextMenuEvent(QContextMenuEvent* event) {
    if (selectedItems().isEmpty()) return;
    publishSelection();
    showMenu(*this, document_, event->globalPos());
}

void CardList::resizeEvent(QResizeEvent* event) {
    QListWidget::resizeEvent(event);
    // A card takes one line or two by the width, which a list does not expect.
    scheduleDelayedItemsLayout();
}

void CardList::paintEvent(QPaintEvent* event) {
    QListWidget::paintEvent(event);
    if (count() > 0) return;
    QPainter painter(viewport());
    painter.setPen(mutedText(palette()));
    painter.drawText(viewport()->rect(), Qt::AlignCenter, tr("Drop modules here"));
}

}  // namespace layerlane::ui
