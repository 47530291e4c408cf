#include "ui/lanes/cache_view.h"

#include <QActionGroup>
#include <QApplication>
#include <QContextMenuEvent>
#include <QHBoxLayout>
#include <QMenu>

#include "core/plan/stored_summary.h"
#include "core/report/view/cache_card.h"
#include "ui/common/buttons.h"
#include "ui/common/icons.h"
#include "ui/common/labels.h"
#include "ui/common/theme.h"
#include "ui/placing/module_drag.h"
#include "ui/state/edits.h"

namespace layerlane::ui {

CacheView::CacheView(Document& document, Lane lane)
    : document_(document),
      lane_(lane),
      context_(named(new ElidedLabel(QPalette::PlaceholderText), "cache-context")),
      size_(named(plainLabel(), "cache-size")),
      type_(makeToolButton("cache-type", {}, tr("How the cache on %1 is kept").arg(toQt(lane.label())))) {
    type_->setAutoRaise(true);
    type_->setFixedHeight(fontMetrics().height() + 4);
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(8, 2, 2, 2);
    row->setSpacing(5);
    row->addWidget(plainLabel(tr("Cache")));
    row->addWidget(context_, 1);
    row->addWidget(size_);
    row->addWidget(type_);
    // A narrow lane squeezes the card, and is not widened by it.
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    connect(type_, &QToolButton::clicked, this,
            [this] { showMenu(type_->mapToGlobal(type_->rect().bottomLeft())); });
}

QString CacheView::nameOfType(CachePrecision precision) const {
    if (precision != CachePrecision::Model) return toQt(std::string(nameOf(precision)));
    // Only llama.cpp runs such a GGUF, and it caches in 16 bits whatever type the weights have.
    const bool isForLlamaCpp = document_.outline().naming() == Naming::Gguf;
    return toQt(typeName({}, isForLlamaCpp ? "float16" : document_.model().dtype));
}

void CacheView::refresh() {
    const auto card = CacheCard::of(document_.situation(), lane_);
    setVisible(card.has_value());
    if (!card) return;
    const QString type = card->precision ? nameOfType(*card->precision) : tr("mixed");
    size_->setText(bytesText(card->bytes));
    type_->setText(card->isPlaceable ? type + " ▾" : type);
    type_->setEnabled(card->isPlaceable);
    const QString description =
        tr("KV cache: %1 as %2, for %L3 tokens").arg(size_->text(), type).arg(document_.workload().context);
    setAccessibleName(description);
    setToolTip(plainToolTip(description));
    context_->setToolTip(toolTip());
    layout()->activate();
    showContext();
}

void CacheView::showContext() {
    const int64_t tokens = document_.workload().context;
    QStringList forms{tr("%L1 tokens").arg(tokens), tr("%L1").arg(tokens)};
    if (tokens % 1024 == 0) forms << tr("%1k").arg(tokens / 1024);
    while (forms.size() > 1 && fontMetrics().horizontalAdvance(forms.front()) >= context_->width())
        forms.removeFirst();
    context_->setText(forms.front());
}

void CacheView::showMenu(const QPoint& screenPosition) {
    const auto card = CacheCard::of(document_.situation(), lane_);
    if (!card || !card->isPlaceable) return;
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    Document& document = document_;
    auto* types = new QActionGroup(menu);
    for (const CachePrecision precision : {CachePrecision::Model, CachePrecision::Int8}) {
        const Situation stored =
            document.situation().with(withCacheAs(document.plan(), document.layout(), precision));
        const QString label = precision == CachePrecision::Model ? tr("Store as %1, the model's own")
                                                                 : tr("Store in 8 bits, as %1");
        QAction* action = menu->addAction(
            label.arg(nameOfType(precision)) + '\t' + bytesText(stored.fit.lanes().at(lane_).cache),
            &document, [&document, precision] { edits::storeCacheAs(document, precision); });
        action->setCheckable(true);
        action->setChecked(card->precision == precision);
        types->addAction(action);
    }
    menu->addSeparator();
    for (const MachineLane& other : document.machine().lanes) {
        const Lane to = other.lane;
        if (!withCacheMoved(document.situation(), lane_, to)) continue;
        menu->addAction(laneIcon(to),
                        to.isCpu() ? tr("Keep in RAM") : tr("Move back to %1").arg(toQt(to.label())),
                        &document, [&document, from = lane_, to] { edits::moveCache(document, from, to); });
    }
    menu->popup(screenPosition);
}

void CacheView::mousePressEvent(QMouseEvent* event) {
    pressedAt_ = event->position().toPoint();
}

void CacheView::mouseMoveEvent(QMouseEvent* event) {
    const int distance = (event->position().toPoint() - pressedAt_).manhattanLength();
    if (event->buttons().testFlag(Qt::LeftButton) && distance >= QApplication::startDragDistance() &&
        type_->isEnabled())
        dragCache(*this, lane_);
}

void CacheView::contextMenuEvent(QContextMenuEvent* event) {
    showMenu(event->globalPos());
}

void CacheView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    const QColor base = palette().color(QPalette::Base);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(blend(base, cacheColor(), 0.6F));
    painter.setBrush(blend(base, cacheColor(), 0.2F));
    painter.drawRoundedRect(QRectF(rect()).adjusted(1.5, 0.5, -1.5, -0.5), 4, 4);
}

}  // namespace layerlane::ui
