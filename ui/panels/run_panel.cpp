#include "ui/panels/run_panel.h"

#include <QVBoxLayout>

#include <algorithm>

#include "core/base/strings.h"
#include "ui/common/labels.h"
#include "ui/common/throttle.h"
#include "ui/dialogs/run_settings.h"

namespace layerlane::ui {

RunPanel::RunPanel(const Workbench& workbench, Document& document, QWidget* parent)
    : QWidget(parent),
      document_(document),
      sample_(named(new QComboBox, "sample")),
      prompt_(named(new QPlainTextEdit, "prompt")),
      output_(named(new QPlainTextEdit, "output")) {
    prompt_->setAccessibleName(tr("Prompt"));
    prompt_->setTabChangesFocus(true);
    output_->setAccessibleName(tr("Output"));
    output_->setReadOnly(true);
    output_->setUndoRedoEnabled(false);
    output_->setPlaceholderText(document.model().randomWeights
                                    ? tr("The output, which is nonsense, since the weights are random")
                                    : tr("The output"));
    auto* texts = new QHBoxLayout;
    for (QPlainTextEdit* box : {prompt_, output_}) {
        box->setMinimumHeight(fontMetrics().height() * 5 / 2);
        box->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
        texts->addWidget(box, 1);
    }
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(4);
    layout->addLayout(makeControls());
    layout->addLayout(texts, 1);
    showSample(0);

    connect(sample_, &QComboBox::activated, this, &RunPanel::showSample);
    connect(prompt_, &QPlainTextEdit::textChanged, this, &RunPanel::acceptPrompt);
    connect(&workbench, &Workbench::runStarted, this, [this] {
        unshownOutput_.clear();
        output_->clear();
    });
    connect(&workbench, &Workbench::runFinished, this, &RunPanel::showResult);
    auto* throttle = new Throttle(output_->viewport(), [this] { appendOutput(); });
    connect(&workbench, &Workbench::textArrived, this, [this, throttle](const QString& text) {
        unshownOutput_ += text;
        throttle->soon();
    });
    if (const Measurement* run = document.measurement(); run != nullptr) {
        if (const auto& result = run->result) showResult(*result);
    }
}

QLayout* RunPanel::makeControls() {
    auto* row = new QHBoxLayout;
    row->setSpacing(4);
    sample_->setAccessibleName(tr("Sample"));
    sample_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    row->addWidget(sample_);
    const auto addButton = [&](const char* name, const QString& text, const QString& meaning, auto action) {
        auto* button = named(new QToolButton, name);
        button->setText(text);
        button->setToolTip(meaning);
        button->setAccessibleName(meaning);
        connect(button, &QToolButton::clicked, this, action);
        row->addWidget(button);
        return button;
    };
    addButton("add-sample", QStringLiteral("+"), tr("Add a sample"), &RunPanel::addSample);
    remove_ =
        addButton("remove-sample", QStringLiteral("−"), tr("Remove this sample"), &RunPanel::removeSample);
    row->addStretch();

    const auto addCount = [&](const QString& label, const char* name, QSpinBox* box) {
        box->setFixedWidth(fontMetrics().horizontalAdvance(QStringLiteral("000000")) + 26);
        row->addWidget(plainLabel(label));
        row->addWidget(named(box, name));
        row->addSpacing(4);
    };
    addCount(tr("New tokens"), "new-tokens",
             makeCountBox(document_, &Workload::maxNewTokens, 0, RunShape::mostTokens,
                          tr("How many tokens to generate")));
    addCount(tr("Context"), "context",
             makeCountBox(document_, &Workload::context, 1,
                          std::min(document_.model().positionLimit, RunShape::mostTokens),
                          tr("How many tokens the plan leaves room for, prompt and output together")));
    addButton("run-settings", tr("More…"), tr("Batch, warm-up, repeats and sampling"),
              [this] { showRunSettings(*this, document_); });
    return row;
}

void RunPanel::showSample(int index) {
    const Workload& workload = document_.workload();
    const auto count = static_cast<int>(workload.morePrompts.size()) + 1;
    sample_->clear();
    for (int number = 1; number <= count; ++number)
        sample_->addItem(count == 1 ? tr("Prompt") : tr("Prompt %1 of %2").arg(number).arg(count));
    sample_->setCurrentIndex(index);
    remove_->setEnabled(count > 1);

    const bool hasIds = index == 0 && !workload.inputIds.empty();
    const QSignalBlocker notTheUsersDoing(prompt_);
    prompt_->setPlainText(
        hasIds ? QString()
               : toQt(index == 0 ? workload.prompt : workload.morePrompts[static_cast<size_t>(index - 1)]));
    prompt_->setPlaceholderText(
        hasIds
            ? tr("Token ids %1. Type to use text instead.").arg(toQt(joinIntegers(workload.inputIds, ", ")))
            : tr("Text for the model to continue"));
}

void RunPanel::acceptPrompt() {
    Workload edited = document_.workload();
    const int index = sample_->currentIndex();
    (index == 0 ? edited.prompt : edited.morePrompts[static_cast<size_t>(index - 1)]) =
        prompt_->toPlainText().toStdString();
    if (index == 0) edited.inputIds.clear();
    document_.setWorkload(edited);
}

void RunPanel::addSample() {
    Workload edited = document_.workload();
    edited.morePrompts.emplace_back();
    document_.setWorkload(edited);
    showSample(sample_->count());
    prompt_->setFocus();
}

void RunPanel::removeSample() {
    Workload edited = document_.workload();
    const int index = sample_->currentIndex();
    if (index == 0) {
        edited.prompt = edited.morePrompts.front();
        edited.inputIds.clear();
    }
    const int before = std::max(index - 1, 0);
    edited.morePrompts.erase(edited.morePrompts.begin() + before);
    document_.setWorkload(edited);
    showSample(before);
}

void RunPanel::appendOutput() {
    // One endless paragraph is laid out anew for every piece, so only its end is kept while it grows.
    constexpr int mostCharacters = 6000;
    if (unshownOutput_.isEmpty()) return;
    const QString text = output_->toPlainText() + std::exchange(unshownOutput_, {});
    output_->setPlainText(text.size() > mostCharacters ? "…" + text.right(mostCharacters) : text);
    output_->moveCursor(QTextCursor::End);
}

void RunPanel::showResult(const RunResult& result) {
    unshownOutput_.clear();
    output_->setPlainText(toQt(result.output()));
}

}  // namespace layerlane::ui
