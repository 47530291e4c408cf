#include "ui/panels/run_panel.h"

#include <QScrollBar>
#include <QVBoxLayout>

#include "ui/common/buttons.h"
#include "ui/common/labels.h"
#include "ui/common/throttle.h"
#include "ui/dialogs/run_settings.h"
#include "ui/panels/sample_editor.h"

namespace layerlane::ui {

RunPanel::RunPanel(Workbench& workbench, Document& document, QWidget* parent)
    : QWidget(parent),
      document_(document),
      output_(named(new QPlainTextEdit, "output")),
      decoding_(named(new ElidedLabel, "decoding")) {
    auto* controls = new QHBoxLayout;
    controls->setSpacing(4);
    QPlainTextEdit* samples = named(new SampleEditor(workbench, document, *controls), "prompt");
    controls->addStretch();
    addSettings(*controls);
    output_->setAccessibleName(tr("Output"));
    output_->setReadOnly(true);
    output_->setUndoRedoEnabled(false);
    output_->setPlaceholderText(document.model().randomWeights
                                    ? tr("The output, which is nonsense, since the weights are random")
                                    : tr("The output"));
    auto* texts = new QHBoxLayout;
    for (QPlainTextEdit* box : {samples, output_}) {
        box->setMinimumHeight(fontMetrics().height() * 5 / 2);
        box->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
        texts->addWidget(box, 1);
    }
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(4);
    layout->addLayout(controls);
    layout->addLayout(texts, 1);
    decoding_->hide();
    layout->addWidget(decoding_);

    connect(&workbench, &Workbench::runStarted, this, [this] {
        unshownOutput_.clear();
        output_->clear();
        decoding_->clear();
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

void RunPanel::addSettings(QHBoxLayout& row) {
    const auto addCount = [&](const QString& label, const char* name, QSpinBox* box) {
        box->setFixedWidth(fontMetrics().horizontalAdvance(QStringLiteral("000000")) + 26);
        row.addWidget(plainLabel(label));
        row.addWidget(named(box, name));
        row.addSpacing(4);
    };
    const ModelSummary& model = document_.model();
    if (generates(model.task))
        addCount(tr("New tokens"), "new-tokens",
                 makeCountBox(document_, &Workload::maxNewTokens, 0, RunShape::mostTokens,
                              tr("How many tokens to generate")));
    if (hasContext(model.task)) addCount(tr("Context"), "context", makeContextBox(document_));
    QToolButton* more =
        makeToolButton("run-settings", tr("More…"), tr("Batch, warm-up, repeats, chunk, chat and sampling"));
    connect(more, &QToolButton::clicked, this, [this] { showRunSettings(*this, document_); });
    row.addWidget(more);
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
    decoding_->setText(toQt(result.describeDecoding()));
    decoding_->setVisible(result.decoding.has_value());
    // That line takes room from the output, which must be known before it is scrolled.
    layout()->activate();
    // Generated text was last seen at its end, but a ranking begins with what matters.
    if (!generates(document_.model().task)) return;
    output_->moveCursor(QTextCursor::End);
    output_->verticalScrollBar()->triggerAction(QScrollBar::SliderToMaximum);
}

}  // namespace layerlane::ui
