#include "ui/lanes/lane_view.h"

#include <QDropEvent>
#include <QMenu>
#include <QPainter>
#include <QToolButton>
#include <QVBoxLayout>

#include "core/base/error.h"
#include "core/base/typed_numbers.h"
#include "core/plan/machine/machine.h"
#include "core/report/view/cache_card.h"
#include "ui/common/theme.h"
#include "ui/placing/module_drag.h"
#include "ui/state/edits.h"

namespace layerlane::ui {

LaneView::LaneView(Document& document, Lane lane, QWidget* parent)
    : QWidget(parent),
      document_(document),
      lane_(lane),
      contents_(new QWidget),
      detail_(new ElidedLabel(QPalette::PlaceholderText)),
      bar_(new BudgetBar(lane)),
      use_(named(new ElidedLabel, "use")),
      cards_(new CardList(document, lane)),
      cache_(named(new CacheView(document, lane), "cache")),
      preview_(named(plainLabel(), "preview")) {
    setObjectName("lane-" + toQt(lane.key()));
    setAccessibleName(tr("%1 lane").arg(toQt(lane.label())));
    setAcceptDrops(true);
    setMinimumWidth(leastWidth(fontMetrics()));
    preview_->setParent(this);
    preview_->setAlignment(Qt::AlignCenter);
    preview_->setWordWrap(true);
    preview_->setMargin(6);
    preview_->setAutoFillBackground(true);
    preview_->setBackgroundRole(QPalette::Highlight);
    preview_->setForegroundRole(QPalette::HighlightedText);
    preview_->hide();

    auto* heading = new QHBoxLayout;
    heading->setSpacing(6);
    heading->addWidget(headingLabel(toQt(lane.on({}).label())));
    heading->addWidget(detail_, 1);
    auto* figures = new QHBoxLayout;
    figures->setSpacing(4);
    figures->addWidget(use_, 1);
    QWidget* control = lane.isDisk() ? makeReadsButton() : makeBudgetField();
    control->setFixedHeight(fontMetrics().height() + 6);
    if (!lane.isDisk()) figures->addWidget(mutedLabel(tr("of")));
    figures->addWidget(control);
    auto* whole = new QVBoxLayout(this);
    whole->setContentsMargins({});
    whole->addWidget(contents_);
    auto* layout = new QVBoxLayout(contents_);
    layout->setContentsMargins(8, 9, 8, 6);
    layout->setSpacing(4);
    layout->addLayout(heading);
    layout->addWidget(bar_);
    layout->addLayout(figures);
    layout->addWidget(cards_, 1);
    layout->addWidget(cache_);
}

QWidget* LaneView::makeReadsButton() {
    auto* button = new QToolButton;
    button->setText(tr("Reads "));
    button->setAccessibleName(tr("How the disk is read"));
    button->setAutoRaise(true);
    button->setPopupMode(QToolButton::InstantPopup);
    auto* menu = new QMenu(button);
    button->setMenu(menu);
    QAction* buffered =
        named(menu->addAction(tr("Read through the page cache: faster if the model fits in RAM"), this,
                              [this](bool checked) { edits::setBufferedReads(document_, checked); }),
              "buffered-reads");
    buffered->setCheckable(true);
    connect(menu, &QMenu::aboutToShow, this,
            [this, buffered] { buffered->setChecked(document_.revision().machine.bufferedReads); });
    return button;
}

QWidget* LaneView::makeBudgetField() {
    budget_ = named(new QLineEdit, "budget");
    budget_->setAccessibleName(tr("Budget of %1").arg(toQt(lane_.label())));
    budget_->setToolTip(
        tr("The most that a run may use here, such as 8 GiB. Clear it for the default, or paste a max_memory "
           "dict to set every lane."));
    budget_->setAlignment(Qt::AlignRight);
    budget_->setFixedWidth(fontMetrics().horizontalAdvance(QStringLiteral("0000 MiB")) + 12);
    connect(budget_, &QLineEdit::editingFinished, this, &LaneView::acceptBudget);
    return budget_;
}

void LaneView::acceptBudget() {
    if (!budget_->isModified()) return;
    const QString text = budget_->text().trimmed();
    try {
        if (text.contains('{') || text.contains('=')) {
            edits::setBudgets(document_, MachineSettings::parseBudgets(text.toStdString()));
        } else {
            edits::setBudget(document_, lane_,
                             text.isEmpty() ? std::nullopt : std::optional(parseMemory(text.toStdString())));
        }
    } catch (const InputError& error) {
        QToolTip::showText(budget_->mapToGlobal(budget_->rect().bottomLeft()),
                           plainToolTip(QString::fromUtf8(error.what())), this);
    }
    budget_->setModified(false);
    showUse(document_.situation());
}

void LaneView::refresh(const std::vector<Card>& cards) {
    const MachineLane* described = document_.machine().find(lane_);
    detail_->setText(described != nullptr ? toQt(described->name) : tr("not in this machine"));
    if (budget_ != nullptr) budget_->setEnabled(described != nullptr);
    showUse(document_.situation());
    cards_->setCards(cards);
    cache_->refresh();
}

void LaneView::setNarrow(int pixels) {
    contents_->setVisible(pixels == 0);
    setMinimumWidth(pixels > 0 ? pixels : leastWidth(fontMetrics()));
    setMaximumWidth(pixels > 0 ? pixels : QWIDGETSIZE_MAX);
    setFocusPolicy(pixels > 0 ? Qt::TabFocus : Qt::NoFocus);
    setToolTip(pixels > 0 ? plainToolTip(tr("%1: %2\n%3\nClick to show its modules")
                                             .arg(toQt(lane_.label()), detail_->text(), use_->text()))
                          : QString());
    update();
}

void LaneView::mouseReleaseEvent(QMouseEvent* /*event*/) {
    if (isNarrow()) emit widthWanted();
}

void LaneView::keyPressEvent(QKeyEvent* event) {
    if (!isNarrow() || (event->key() != Qt::Key_Space && event->key() != Qt::Key_Return))
        return QWidget::keyPressEvent(event);
    emit widthWanted();
    cards_->setFocus();
}

void LaneView::showUse(const Situation& situation, std::optional<int64_t> before) {
    const auto found = situation.fit.lanes().find(lane_);
    if (found == situation.fit.lanes().end()) return;
    const LaneUse& use = found->second;
    bar_->setUse(use, document_.outline()[rootModule].bytes, before);
    if (lane_.isDisk()) {
        const Prediction& prediction = situation.prediction;
        // What a token reads is predicted for all the disks together.
        use_->setText(prediction.isKnown() && situation.machine.links.empty()
                          ? tr("%1 per %2")
                                .arg(bytesText(prediction.token.diskBytes),
                                     prediction.drafts ? "pass" : prediction.unit())
                          : tr("Holds %1").arg(bytesText(use.weights)));
        return;
    }
    // The cache of experts takes what is left, so it is no need.
    const QString needed = bytesText(use.total() - use.experts);
    use_->setText(use.total() > use.budget ? tr("Over: %1").arg(needed)
                  : use.experts > use.budget / 100
                      ? tr("Needs %1, caches %2").arg(needed, bytesText(use.experts))
                      : tr("Needs %1").arg(needed));
    if (!budget_->isModified()) budget_->setText(bytesText(use.budget));
}

void LaneView::showPreview(const Plan& plan) {
    const Situation& now = document_.situation();
    const Situation next = now.with(plan);
    const LaneUse& use = next.fit.lanes().at(lane_);
    showUse(next, now.fit.lanes().at(lane_).total());
    QString text = tr("%1 → %2\npredicted %3")
                       .arg(toQt(Speed::of(now.prediction).describeRate()),
                            toQt(Speed::of(next.prediction).describeRate()),
                            toQt(describeSpeedChange(now.secondsPerToken(), next.secondsPerToken())));
    if (!now.prediction.isKnown()) text = tr("%1 of weights here").arg(bytesText(use.weights));
    if (!lane_.isDisk() && use.total() > use.budget)
        text += tr("\n%1 over the budget").arg(bytesText(use.total() - use.budget));
    showOverCards(next.layout.placesAlike(now.layout) ? tr("Already here") : text);
}

void LaneView::showOverCards(const QString& text) {
    preview_->setText(text);
    // A strip has no room for it, so there it reaches over the neighbours.
    preview_->setParent(isNarrow() ? parentWidget() : this);
    placePreview();
    preview_->raise();
    preview_->show();
    update();
}

void LaneView::placePreview() {
    const int across = std::max(width(), leastWidth(fontMetrics())) - 12;
    QRect place(6, 6, across, preview_->heightForWidth(across));
    place.moveBottom(height() - 6);
    const int labelsFoot = pointerHeight_ + 3 * fontMetrics().height();
    if (labelsFoot > place.top())
        place.moveTop(std::max(std::min(cards_->y(), pointerHeight_ - place.height()), 6));
    if (isNarrow())
        place.moveLeft(
            std::clamp(x() + (width() - across) / 2, 0, std::max(parentWidget()->width() - across, 0)));
    preview_->setGeometry(place);
}

void LaneView::endPreview() {
    preview_->setParent(this);
    preview_->hide();
    showUse(document_.situation());
    update();
}

void LaneView::dragEnterEvent(QDragEnterEvent* event) {
    const ModuleIds modules = decodeModules(document_.outline(), *event->mimeData());
    const std::optional<Lane> cache = decodeCache(document_.machine(), *event->mimeData());
    if (document_.machine().find(lane_) == nullptr || (modules.empty() && !cache)) return;
    event->acceptProposedAction();
    pointerHeight_ = event->position().toPoint().y();
    if (const std::string obstacle = whyCannotMove(document_.layout(), modules, lane_); !obstacle.empty()) {
        showOverCards(toQt(obstacle));
    } else if (!cache) {
        showPreview(movedToLane(document_.plan(), document_.layout(), modules, lane_));
    } else if (const std::optional<Plan> moved = withCacheMoved(document_.situation(), *cache, lane_)) {
        showPreview(*moved);
    } else {
        showOverCards(*cache == lane_ ? tr("Already here")
                                      : tr("A cache lies where its layers run, or in RAM"));
    }
}

void LaneView::dragMoveEvent(QDragMoveEvent* event) {
    pointerHeight_ = event->position().toPoint().y();
    placePreview();
}

void LaneView::dragLeaveEvent(QDragLeaveEvent* /*event*/) {
    endPreview();
}

void LaneView::dropEvent(QDropEvent* event) {
    endPreview();
    event->acceptProposedAction();
    if (const std::optional<Lane> cache = decodeCache(document_.machine(), *event->mimeData())) {
        edits::moveCache(document_, *cache, lane_);
    } else {
        edits::move(document_, decodeModules(document_.outline(), *event->mimeData()), lane_);
    }
}

void LaneView::paintStrip(QPainter& painter) const {
    const auto found = document_.fit().lanes().find(lane_);
    if (found == document_.fit().lanes().end()) return;
    const LaneUse& use = found->second;
    const int line = fontMetrics().height();
    const auto limit = static_cast<double>(std::max(
        {lane_.isDisk() ? document_.outline()[rootModule].bytes : use.budget, use.total(), int64_t{1}}));
    const QRectF gauge(width() / 2.0 - line / 2.0, 13 + line, line, height() - 2 * line - 23);
    QRectF filled = gauge;
    filled.setTop(gauge.bottom() - gauge.height() * static_cast<double>(use.total()) / limit);
    painter.fillRect(gauge, shade(palette(), 0.1F));
    painter.fillRect(filled, !lane_.isDisk() && use.total() > use.budget ? problemColor() : laneColor(lane_));

    const auto write = [&](int top, const QStringList& choices) {
        const auto fitting = std::ranges::find_if(choices, [&](const QString& text) {
            return painter.fontMetrics().horizontalAdvance(text) <= width() - 4;
        });
        if (fitting != choices.end())
            painter.drawText(QRect(0, top, width(), line), Qt::AlignCenter, *fitting);
    };
    painter.setPen(mutedText(palette()));
    const QString size = bytesText(use.weights);
    write(height() - line - 6, {size, QString(size).remove(' ').remove("iB")});
    QFont bold = font();
    bold.setBold(true);
    bold.setUnderline(hasFocus());
    painter.setFont(bold);
    painter.setPen(palette().color(QPalette::Text));
    const Lane kind = lane_.on({});
    write(9, {toQt(kind.label()), kind.isGpu() ? toQt(kind.key()) : toQt(kind.label()).left(1)});
}

void LaneView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    const bool isTarget = preview_->isVisible();
    const QColor base = palette().color(QPalette::Base);
    painter.setPen(isTarget ? QPen(laneColor(lane_), 2) : QPen(palette().color(QPalette::Mid)));
    painter.setBrush(isTarget ? blend(base, laneColor(lane_), 0.12F) : base);
    painter.drawRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 5, 5);
    if (isNarrow()) paintStrip(painter);

    painter.setClipRect(0, 0, width(), 4);
    painter.setPen(Qt::NoPen);
    painter.setBrush(laneColor(lane_));
    painter.drawRoundedRect(rect(), 5, 5);
}

}  // namespace layerlane::ui
