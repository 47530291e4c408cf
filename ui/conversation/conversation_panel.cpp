#include "ui/conversation/conversation_panel.h"

#include "core/report/view/turns.h"
#include "ui/common/buttons.h"
#include "ui/common/icons.h"
#include "ui/common/labels.h"
#include "ui/conversation/context_notice.h"
#include "ui/dialogs/run_settings.h"
#include "ui/dialogs/sampling_dialog.h"

namespace layerlane::ui {

ConversationPanel::ConversationPanel(Workbench& workbench, Document& document)
    : workbench_(workbench),
      document_(document),
      log_(document.conversation()),
      showSystemPrompt_(makeToolButton("show-system-prompt", {}, tr("Show or hide the system prompt"))),
      sampling_(makeToolButton("sampling", tr("Sampling…"), tr("How the answers' tokens are chosen"))),
      samplingSummary_(named(new ElidedLabel(QPalette::PlaceholderText), "sampling-summary")),
      goBack_(
          makeToolButton("go-back", tr("Go back"),
                         tr("Swap these turns with those from before the last edit, regeneration or New"))),
      clear_(makeToolButton("new-conversation", tr("New"), tr("Start a new conversation"))),
      systemPrompt_(named(new QPlainTextEdit, "system-prompt")),
      transcript_(
          named(new Transcript(log_, tr("Ask %1 something.\n\nEvery answer is measured. Drag a card to "
                                        "another lane at any time: the conversation goes on.")
                                         .arg(toQt(document.reference().name()))),
                "transcript")),
      editingText_(new ElidedLabel),
      composer_(named(new Composer, "message")),
      send_(named(new QPushButton, "send")),
      contextUsed_(named(new ElidedLabel(QPalette::PlaceholderText), "context-used")) {
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 4, 0, 0);
    layout->setSpacing(4);
    layout->addLayout(makeHeader());
    layout->addWidget(systemPrompt_);
    layout->addWidget(transcript_, 1);
    layout->addWidget(new ContextNotice(workbench, document));
    layout->addWidget(editingLine_ = makeEditingLine());
    layout->addWidget(composer_);
    layout->addLayout(makeFooter());
    editingLine_->hide();
    setFocusProxy(composer_);
    connectSystemPrompt();

    connect(composer_, &Composer::submitted, this, &ConversationPanel::send);
    connect(composer_, &Composer::escaped, this, &ConversationPanel::endEditing);
    connect(transcript_, &Transcript::editWanted, this, &ConversationPanel::beginEditing);
    connect(transcript_, &Transcript::regenerationWanted, &workbench, &Workbench::regenerate);
    connect(&workbench, &Workbench::progressed, this, &ConversationPanel::showProgress);
    connect(&workbench, &Workbench::busyChanged, this, [this] {
        progress_ = {};
        refreshControls();
    });
    connect(&log_, &ConversationLog::turnsChanged, this, [this] {
        endEditing();
        refreshControls();
    });
    connect(&log_, &ConversationLog::settingsChanged, this, &ConversationPanel::refreshControls);
    connect(&document, &Document::workloadChanged, this, &ConversationPanel::refreshControls);
    refreshControls();
}

QLayout* ConversationPanel::makeHeader() {
    auto* header = new QHBoxLayout;
    header->setSpacing(4);
    header->addWidget(showSystemPrompt_);
    header->addWidget(sampling_);
    header->addWidget(samplingSummary_, 1);
    header->addWidget(goBack_);
    header->addWidget(clear_);
    connect(sampling_, &QToolButton::clicked, this, [this] { showSamplingDialog(*this, document_); });
    connect(goBack_, &QToolButton::clicked, &log_, &ConversationLog::goBack);
    connect(clear_, &QToolButton::clicked, this, [this] {
        log_.clear();
        composer_->setFocus();
    });
    return header;
}

void ConversationPanel::connectSystemPrompt() {
    systemPrompt_->setAccessibleName(tr("System prompt"));
    systemPrompt_->setPlaceholderText(tr("How the model is to behave. Leave it empty for the model's own."));
    systemPrompt_->setTabChangesFocus(true);
    systemPrompt_->setFixedHeight(fontMetrics().lineSpacing() * 5);
    systemPrompt_->setPlainText(toQt(log_.settings().systemPrompt));
    showSystemPrompt_->setCheckable(true);
    showSystemPrompt_->setChecked(!log_.settings().systemPrompt.empty());
    systemPrompt_->setVisible(showSystemPrompt_->isChecked());
    connect(showSystemPrompt_, &QToolButton::toggled, this, [this](bool isShown) {
        systemPrompt_->setVisible(isShown);
        if (isShown) systemPrompt_->setFocus();
    });
    connect(systemPrompt_, &QPlainTextEdit::textChanged, this, [this] {
        Conversation::Settings settings = log_.settings();
        settings.systemPrompt = systemPrompt_->toPlainText().toStdString();
        log_.setSettings(settings);
    });
}

QWidget* ConversationPanel::makeEditingLine() {
    auto* line = new QWidget;
    auto* row = new QHBoxLayout(line);
    QToolButton* cancel = makeToolButton("cancel-edit", tr("Cancel"), tr("Leave that message as it is"));
    row->setContentsMargins(2, 0, 0, 0);
    row->addWidget(editingText_, 1);
    row->addWidget(cancel);
    connect(cancel, &QToolButton::clicked, this, &ConversationPanel::endEditing);
    return line;
}

QLayout* ConversationPanel::makeFooter() {
    QSpinBox* context = makeContextBox(document_);
    auto* footer = new QHBoxLayout;
    footer->setSpacing(4);
    footer->addWidget(plainLabel(tr("Context")));
    footer->addWidget(named(context, "conversation-context"));
    footer->addWidget(contextUsed_, 1);
    footer->addWidget(send_);
    connect(send_, &QPushButton::clicked, this, [this] { log_.isAnswering() ? workbench_.stop() : send(); });
    return footer;
}

void ConversationPanel::send() {
    const QString message = composer_->toPlainText();
    if (workbench_.isBusy() || message.trimmed().isEmpty()) return;
    composer_->clear();
    workbench_.ask(editedTurn_.value_or(log_.exchanges().size()), message);
}

void ConversationPanel::beginEditing(size_t turn) {
    if (!std::exchange(editedTurn_, turn)) draft_ = composer_->toPlainText();
    const size_t later = log_.exchanges().size() - turn - 1;
    editingText_->setText(
        later == 0 ? tr("Editing your last message")
                   : tr("Editing turn %1: sending also replaces the turns after it").arg(turn + 1));
    editingLine_->show();
    composer_->setPlainText(toQt(log_.exchanges()[turn].question));
    composer_->moveCursor(QTextCursor::End);
    composer_->setFocus();
}

void ConversationPanel::endEditing() {
    if (!std::exchange(editedTurn_, std::nullopt)) return;
    editingLine_->hide();
    composer_->setPlainText(std::exchange(draft_, {}));
    composer_->moveCursor(QTextCursor::End);
}

void ConversationPanel::showProgress(const protocol::Working& work) {
    if (!log_.isAnswering()) return;
    QString text = progress_.describe(work);
    const Measurement* run = document_.measurement();
    const bool isWriting = work.unit == protocol::Working::Unit::Tokens && work.total == 0 && work.done > 1;
    if (const double seconds = isWriting && run != nullptr ? run->secondsPerToken().value_or(0) : 0;
        seconds > 0)
        text = (run->simulated ? tr("%1 at %2 a second, simulated") : tr("%1 at %2 a second"))
                   .arg(text, toQt(formatNumber(1 / seconds)));
    transcript_->showProgress(text);
}

void ConversationPanel::refreshControls() {
    const Conversation::Settings& settings = log_.settings();
    const bool isAnswering = log_.isAnswering();
    showSystemPrompt_->setText(settings.systemPrompt.empty() ? tr("System prompt") : tr("System prompt •"));
    const QString sampling = toQt(describeBriefly(settings.sampling.value_or(document_.ownSampling())));
    samplingSummary_->setText(settings.sampling ? sampling : tr("%1, the model's own").arg(sampling));
    goBack_->setVisible(log_.canGoBack());
    goBack_->setEnabled(!isAnswering);
    clear_->setEnabled(!isAnswering && !log_.exchanges().empty());
    transcript_->setCanAsk(!workbench_.isBusy());

    send_->setText(isAnswering ? tr("Stop") : tr("Send"));
    send_->setIcon(isAnswering ? stopIcon() : runIcon());
    send_->setEnabled(isAnswering || !workbench_.isBusy());
    composer_->setPlaceholderText(workbench_.isServing()
                                      ? tr("The endpoint has the model. Switch Serve off to talk here.")
                                      : tr("Your message. Shift+Enter starts a new line."));
    const int64_t used = contextUsed(log_.exchanges());
    contextUsed_->setText(
        used == 0 ? tr("tokens")
                  : tr("tokens, %L1 used (%2%)").arg(used).arg(100 * used / document_.workload().context));
}

}  // namespace layerlane::ui
