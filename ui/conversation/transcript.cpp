#include "ui/conversation/transcript.h"

#include <QScrollBar>

#include "ui/common/labels.h"
#include "ui/common/throttle.h"

namespace layerlane::ui {

Transcript::Transcript(const ConversationLog& log, const QString& invitation)
    : log_(log),
      invitation_(mutedLabel(invitation)),
      earlier_(named(new QPushButton, "earlier-turns")),
      turns_(new QVBoxLayout) {
    setAccessibleName(tr("Conversation"));
    setWidgetResizable(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setBackgroundRole(QPalette::Base);
    invitation_->setWordWrap(true);
    invitation_->setAlignment(Qt::AlignCenter);
    invitation_->setMargin(fontMetrics().height());
    turns_->setSpacing(fontMetrics().height() * 3 / 4);
    auto* page = new QWidget;
    auto* layout = new QVBoxLayout(page);
    layout->setContentsMargins(8, 10, 10, 8);
    layout->addWidget(earlier_, 0, Qt::AlignHCenter);
    layout->addLayout(turns_);
    layout->addStretch(1);
    layout->addWidget(invitation_);
    layout->addStretch(1);
    setWidget(page);

    QScrollBar* bar = verticalScrollBar();
    connect(bar, &QScrollBar::rangeChanged, this, [this, bar] {
        if (const auto held = heldFromEnd_) {
            bar->setValue(bar->maximum() - *held);
            heldFromEnd_ = held;
        }
    });
    connect(bar, &QScrollBar::valueChanged, this, [this, bar](int value) {
        heldFromEnd_ = value == bar->maximum() ? std::optional(0) : std::nullopt;
    });
    connect(earlier_, &QPushButton::clicked, this, &Transcript::showEarlier);
    connect(&log, &ConversationLog::turnsChanged, this, &Transcript::refreshFrom);
    auto* throttle = new Throttle(page, [this] {
        if (log_.isAnswering()) showTurn(log_.exchanges().size() - 1);
    });
    connect(&log, &ConversationLog::answerGrew, throttle, &Throttle::promptly);
    refreshFrom(0);
}

void Transcript::refreshFrom(size_t first) {
    const size_t count = log_.exchanges().size();
    const size_t latest = count - std::min(count, turnsInPage);
    const bool startsAfresh = log_.isAnswering() || first == 0 || views_.empty();
    if (startsAfresh) {
        heldFromEnd_ = 0;
        verticalScrollBar()->setValue(verticalScrollBar()->maximum());
    }
    keepViewsFrom(startsAfresh ? latest : views_.begin()->first);
    for (size_t turn = first; turn < count; ++turn) showTurn(turn);
}

void Transcript::keepViewsFrom(size_t first) {
    const size_t count = log_.exchanges().size();
    std::erase_if(views_, [&](const auto& entry) {
        if (entry.first >= first && entry.first < count) return false;
        // Later, because one of its own buttons may be what removes it.
        turns_->removeWidget(entry.second);
        entry.second->hide();
        entry.second->deleteLater();
        return true;
    });
    for (size_t turn = first; turn < count; ++turn) {
        ExchangeView*& view = views_[turn];
        if (view != nullptr) continue;
        view = new ExchangeView;
        view->setObjectName(QStringLiteral("turn-%1").arg(turn));
        view->setCanAsk(canAsk_);
        turns_->insertWidget(static_cast<int>(turn - first), view);
        connect(view, &ExchangeView::editWanted, this, [this, turn] { emit editWanted(turn); });
        connect(view, &ExchangeView::regenerationWanted, this,
                [this, turn] { emit regenerationWanted(turn); });
        showTurn(turn);
    }
    invitation_->setVisible(count == 0);
    earlier_->setVisible(first > 0);
    earlier_->setText(tr("Show earlier turns (%L1)").arg(first));
}

void Transcript::showEarlier() {
    const size_t first = views_.begin()->first;
    heldFromEnd_ = verticalScrollBar()->maximum() - verticalScrollBar()->value();
    keepViewsFrom(first - std::min(first, turnsInPage));
}

void Transcript::showTurn(size_t turn) {
    if (const auto view = views_.find(turn); view != views_.end())
        view->second->display(log_.exchanges()[turn],
                              log_.isAnswering() && turn + 1 == log_.exchanges().size());
}

void Transcript::showProgress(const QString& text) {
    if (log_.isAnswering()) views_.rbegin()->second->showProgress(text);
}

void Transcript::setCanAsk(bool canAsk) {
    canAsk_ = canAsk;
    for (const auto& [turn, view] : views_) view->setCanAsk(canAsk);
}

}  // namespace layerlane::ui
