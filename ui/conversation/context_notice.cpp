#include "ui/conversation/context_notice.h"

#include <QVBoxLayout>

#include <algorithm>

#include "core/report/view/turns.h"
#include "ui/common/labels.h"
#include "ui/common/theme.h"
#include "ui/state/edits.h"

namespace layerlane::ui {

ContextNotice::ContextNotice(Workbench& workbench, Document& document)
    : workbench_(workbench),
      document_(document),
      text_(named(plainLabel(), "context-full")),
      raise_(named(new QPushButton, "raise-context")),
      leaveOut_(named(new QPushButton(tr("Leave out the earlier turns")), "leave-out")) {
    text_->setWordWrap(true);
    text_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    leaveOut_->setToolTip(
        tr("The first half of the conversation stays here, but the model no longer sees it"));
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(8, 6, 8, 8);
    layout->setSpacing(4);
    for (QWidget* part : std::initializer_list<QWidget*>{text_, raise_, leaveOut_}) layout->addWidget(part);

    connect(raise_, &QPushButton::clicked, this, [this] {
        if (const auto fix = longer_) edits::applyFix(document_, *fix);
        answerAgain();
    });
    connect(leaveOut_, &QPushButton::clicked, this, [this] {
        document_.conversation().leaveOutEarlierHalf();
        answerAgain();
    });
    connect(&document.conversation(), &ConversationLog::turnsChanged, this, &ContextNotice::refresh);
    connect(&document, &Document::planChanged, this, &ContextNotice::refresh);
    connect(&workbench, &Workbench::busyChanged, this, [this] { setEnabled(!workbench_.isBusy()); });
    // It has no parent yet, and would be shown as a window.
    hide();
    QMetaObject::invokeMethod(this, &ContextNotice::refresh, Qt::QueuedConnection);
}

void ContextNotice::refresh() {
    const std::vector<Exchange>& turns = document_.conversation().exchanges();
    const int64_t context = document_.workload().context;
    const int64_t needed = contextUsed(turns);
    const bool isFull =
        !turns.empty() && turns.back().ending == Exchange::Ending::ContextFull && needed >= context;
    setVisible(isFull);
    if (!isFull) return;

    const int64_t limit = document_.model().positionLimit;
    longer_ = longerContext(document_.situation(), needed, limit);
    raise_->setVisible(longer_.has_value());
    if (longer_) raise_->setText(toQt(longer_->label));
    const bool hasEarlier = std::any_of(turns.begin(), turns.end() - 1, std::mem_fn(&Exchange::isRemembered));
    leaveOut_->setVisible(hasEarlier);

    QStringList sentences{
        needed > context
            ? tr("The conversation has %L1 tokens, and the context holds %L2.").arg(needed).arg(context)
            : tr("The context of %L1 tokens is full.").arg(context)};
    if (!longer_)
        sentences << (needed >= limit ? tr("This model takes at most %L1.").arg(limit)
                                      : tr("No plan has room for a longer one within these budgets."));
    if (!longer_ && !hasEarlier)
        sentences << tr("Edit your message, or the system prompt, to make it shorter.");
    text_->setText(sentences.join(' '));
}

void ContextNotice::answerAgain() {
    workbench_.regenerate(document_.conversation().exchanges().size() - 1);
}

void ContextNotice::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(blend(palette().color(QPalette::Base), laneColor(Lane::disk()), 0.2F));
    painter.drawRoundedRect(rect(), 4, 4);
}

}  // namespace layerlane::ui
