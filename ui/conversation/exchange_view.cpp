#include "ui/conversation/exchange_view.h"

#include <QApplication>
#include <QClipboard>
#include <QVBoxLayout>

#include "core/report/view/turns.h"
#include "ui/common/buttons.h"
#include "ui/common/icons.h"
#include "ui/common/labels.h"
#include "ui/common/theme.h"

namespace layerlane::ui {
namespace {

/// A pasted document scrolls within so many lines.
constexpr int mostQuestionLines = 12;

QString describeOutcome(const Exchange& exchange) {
    QString text = toQt(describeEnding(exchange));
    if (exchange.figures) text += ": " + toQt(describeFigures(*exchange.figures));
    return exchange.isRemembered() ? text
                                   : ExchangeView::tr("%1. Later turns do not see this one.").arg(text);
}

}  // namespace

ExchangeView::ExchangeView()
    : question_(named(new FittedText(fontMetrics().lineSpacing() * mostQuestionLines), "question")),
      edit_(makeIconButton("edit", editIcon(), tr("Edit this message, and answer again from here"))),
      fold_(named(new QToolButton, "fold-reasoning")),
      reasoning_(named(new MarkdownView(MarkdownView::Tone::Muted), "reasoning")),
      answer_(named(new MarkdownView, "answer")),
      outcome_(named(mutedLabel(), "outcome")),
      copy_(makeIconButton("copy", copyIcon(), tr("Copy this answer as Markdown"))),
      regenerate_(makeIconButton("regenerate", againIcon(), tr("Regenerate this answer"))) {
    question_->setAccessibleName(tr("Your message"));
    question_->document()->setDocumentMargin(8);
    reasoning_->setAccessibleName(tr("Reasoning"));
    answer_->setAccessibleName(tr("Answer"));
    fold_->setCheckable(true);
    fold_->setAutoRaise(true);
    QFont small = font();
    small.setPointSizeF(small.pointSizeF() * 0.9);
    outcome_->setFont(small);
    outcome_->setWordWrap(true);
    outcome_->setIndent(4);
    outcome_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);

    auto* asked = new QHBoxLayout;
    asked->addSpacing(fontMetrics().height());
    asked->addWidget(edit_, 0, Qt::AlignTop);
    asked->addWidget(question_, 1);
    auto* thought = new QHBoxLayout;
    thought->addSpacing(fontMetrics().height() / 2);
    thought->addWidget(reasoning_);
    auto* ended = new QHBoxLayout;
    ended->addWidget(outcome_, 1);
    ended->addWidget(copy_, 0, Qt::AlignTop);
    ended->addWidget(regenerate_, 0, Qt::AlignTop);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(2);
    layout->addLayout(asked);
    layout->addSpacing(4);
    layout->addWidget(fold_, 0, Qt::AlignLeft);
    layout->addLayout(thought);
    layout->addWidget(answer_);
    layout->addLayout(ended);

    connect(edit_, &QToolButton::clicked, this, &ExchangeView::editWanted);
    connect(regenerate_, &QToolButton::clicked, this, &ExchangeView::regenerationWanted);
    connect(fold_, &QToolButton::toggled, this, &ExchangeView::showReasoning);
    connect(copy_, &QToolButton::clicked, this,
            [this] { QApplication::clipboard()->setText(toQt(exchange_.answer)); });
}

void ExchangeView::display(const Exchange& exchange, bool isLive) {
    if (exchange.question != exchange_.question) question_->setPlainText(toQt(exchange.question));
    exchange_ = exchange;
    showReasoning();
    answer_->display(exchange.answer);
    answer_->setVisible(!exchange.answer.empty());
    copy_->setEnabled(!exchange.answer.empty());
    if (!isLive) outcome_->setText(describeOutcome(exchange));
}

void ExchangeView::showReasoning() {
    const bool isUnfolded = fold_->isChecked() && !exchange_.reasoning.empty();
    fold_->setVisible(!exchange_.reasoning.empty());
    fold_->setText(isUnfolded ? tr("▾ Reasoning") : tr("▸ Reasoning"));
    reasoning_->setVisible(isUnfolded);
    if (isUnfolded) reasoning_->display(exchange_.reasoning);
}

void ExchangeView::setCanAsk(bool canAsk) {
    edit_->setEnabled(canAsk);
    regenerate_->setEnabled(canAsk);
}

void ExchangeView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(exchange_.isLeftOut ? shade(palette(), 0.06F)
                                         : blend(palette().color(QPalette::Base),
                                                 palette().color(QPalette::Highlight), 0.2F));
    painter.drawRoundedRect(question_->geometry(), 7, 7);
    if (reasoning_->isVisible())
        painter.fillRect(QRect(4, reasoning_->y(), 2, reasoning_->height()), shade(palette(), 0.2F));
}

}  // namespace layerlane::ui
