#include "ui/lane_view.h"

#include <QDropEvent>
#include <QMenu>
#include <QPainter>
#include <QToolButton>
#include <QVBoxLayout>

#include "ui/module_drag.h"
#include "ui/size_dialog.h"
#include "ui/text.h"
#include "ui/theme.h"

namespace layerlane::ui {

LaneView::LaneView(Document& document, Lane lane, QWidget* parent)
    : QWidget(parent),
      document_(document),
      lane_(lane),
      detail_(mutedLabel()),
      bar_(new BudgetBar(lane)),
      use_(plainLabel()),
      cards_(new CardList(document, lane)) {
    setObjectName("lane-" + toQt(lane.key()));
    setAccessibleName(tr("%1 lane").arg(toQt(lane.label())));
    setAcceptDrops(true);
    setMinimumWidth(fontMetrics().averageCharWidth() * 32);
    for (QLabel* label : {detail_, use_}) label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);

    auto* heading = new QHBoxLayout;
    heading->addWidget(headingLabel(toQt(lane.label())));
    heading->addWidget(detail_, 1);
    heading->addWidget(makeMenuButton());
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(10, 9, 10, 8);
    layout->setSpacing(5);
    layout->addLayout(heading);
    layout->addWidget(bar_);
    layout->addWidget(use_);
    layout->addWidget(cards_, 1);
}

QWidget* LaneView::makeMenuButton() {
    auto* button = new QToolButton;
    button->setText(lane_.isDisk() ? tr("Reads") : tr("Budget"));
    button->setAutoRaise(true);
    button->setPopupMode(QToolButton::InstantPopup);
    auto* menu = new QMenu(button);
    button->setMenu(menu);
    if (lane_.isDisk()) {
        QAction* buffered =
            menu->addAction(tr("Read through the page cache: faster if the model fits in RAM"), this,
                            [this](bool checked) { document_.setBufferedReads(checked); });
        buffered->setObjectName("buffered-reads");
        buffered->setCheckable(true);
        connect(menu, &QMenu::aboutToShow, this,
                [this, buffered] { buffered->setChecked(document_.project().machine.bufferedReads); });
        return button;
    }
    menu->addAction(tr("Set budget…"), this, [this] {
        askForSize(*this, tr("Budget"), tr("How much memory may a run use on %1?").arg(toQt(lane_.label())),
                   document_.fit().lanes().at(lane_).budget,
                   [this](int64_t bytes) { document_.setBudget(lane_, bytes); });
    });
    menu->addAction(tr("Use the default budget"), this, [this] { document_.setBudget(lane_, std::nullopt); });
    return button;
}

void LaneView::refresh(const std::vector<Card>& cards) {
    const MachineLane* described = document_.machine().find(lane_);
    detail_->setText(described != nullptr ? toQt(described->name) : tr("not in this machine"));
    detail_->setToolTip(plainToolTip(detail_->text()));
    const LaneUse& use = document_.fit().lanes().at(lane_);
    bar_->setUse(use, document_.outline()[rootModule].bytes);
    use_->setText(describeUse(use));
    cards_->setCards(cards);
}

QString LaneView::describeUse(const LaneUse& use) const {
    if (lane_.isDisk()) return tr("%1 read per token").arg(bytesText(document_.prediction().token.diskBytes));
    const QString text = tr("%1 of %2").arg(bytesText(use.total()), bytesText(use.budget));
    return use.total() > use.budget ? tr("%1: over budget").arg(text) : tr("%1, predicted").arg(text);
}

void LaneView::dragEnterEvent(QDragEnterEvent* event) {
    if (document_.machine().find(lane_) == nullptr ||
        decodeModules(document_.outline(), *event->mimeData()).empty())
        return;
    event->acceptProposedAction();
    setDropTarget(true);
}

void LaneView::dragLeaveEvent(QDragLeaveEvent* /*event*/) {
    setDropTarget(false);
}

void LaneView::dropEvent(QDropEvent* event) {
    setDropTarget(false);
    event->acceptProposedAction();
    document_.moveModules(decodeModules(document_.outline(), *event->mimeData()), lane_);
}

void LaneView::setDropTarget(bool targeted) {
    isDropTarget_ = targeted;
    update();
}

void LaneView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    const QColor base = palette().color(QPalette::Base);
    const QRectF frame = QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5);
    painter.setPen(isDropTarget_ ? QPen(laneColor(lane_), 2) : QPen(palette().color(QPalette::Mid)));
    painter.setBrush(isDropTarget_ ? blend(base, laneColor(lane_), 0.12F) : base);
    painter.drawRoundedRect(frame, 5, 5);

    painter.setClipRect(0, 0, width(), 4);
    painter.setPen(Qt::NoPen);
    painter.setBrush(laneColor(lane_));
    painter.drawRoundedRect(rect(), 5, 5);
}

}  // namespace layerlane::ui
