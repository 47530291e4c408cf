#include "ui/run_panel.h"

#include <QGridLayout>

#include <algorithm>

#include "core/base/strings.h"
#include "ui/text.h"
#include "ui/theme.h"

namespace layerlane::ui {

RunPanel::RunPanel(const Workbench& workbench, Document& document, QWidget* parent)
    : QWidget(parent), document_(document), prompt_(new QPlainTextEdit), output_(new QPlainTextEdit) {
    const Workload& workload = document.project().workload;
    prompt_->setObjectName("prompt");
    prompt_->setAccessibleName(tr("Prompt"));
    prompt_->setTabChangesFocus(true);
    if (workload.inputIds.empty()) {
        prompt_->setPlainText(toQt(workload.prompt));
        prompt_->setPlaceholderText(tr("Text for the model to continue"));
    } else {
        prompt_->setPlaceholderText(
            tr("Token ids %1. Type to use text instead.").arg(toQt(joinIntegers(workload.inputIds, ", "))));
    }
    output_->setObjectName("output");
    output_->setAccessibleName(tr("Output"));
    output_->setReadOnly(true);
    for (QPlainTextEdit* box : {prompt_, output_}) box->setMinimumHeight(fontMetrics().height() * 3);

    const int64_t positions = std::min(document.model().positionLimit, RunShape::mostTokens);
    QSpinBox* newTokens =
        makeCount(&Workload::maxNewTokens, 0, RunShape::mostTokens, tr("How many tokens to generate"));
    newTokens->setObjectName("new-tokens");
    auto* promptHeading = new QHBoxLayout;
    promptHeading->setSpacing(6);
    promptHeading->addWidget(headingLabel(tr("Prompt")), 1);
    promptHeading->addWidget(plainLabel(tr("New tokens")));
    promptHeading->addWidget(newTokens);
    promptHeading->addSpacing(6);
    promptHeading->addWidget(plainLabel(tr("Plan for context")));
    promptHeading->addWidget(
        makeCount(&Workload::context, 1, positions, tr("How many tokens the budgets leave room for")));
    auto* outputHeading = new QHBoxLayout;
    outputHeading->setSpacing(6);
    outputHeading->addWidget(headingLabel(tr("Output")));
    outputHeading->addWidget(
        mutedLabel(document.model().randomWeights ? tr("nonsense, since the weights are random") : QString()),
        1);

    auto* layout = new QGridLayout(this);
    layout->setContentsMargins({});
    layout->setVerticalSpacing(3);
    layout->addLayout(promptHeading, 0, 0);
    layout->addLayout(outputHeading, 0, 1);
    layout->addWidget(prompt_, 1, 0);
    layout->addWidget(output_, 1, 1);
    layout->setColumnStretch(0, 1);
    layout->setColumnStretch(1, 1);

    connect(prompt_, &QPlainTextEdit::textChanged, this, [this] {
        Workload edited = document_.project().workload;
        edited.prompt = prompt_->toPlainText().toStdString();
        edited.inputIds.clear();
        document_.setWorkload(edited);
    });
    connect(&workbench, &Workbench::runStarted, output_, &QPlainTextEdit::clear);
    connect(&workbench, &Workbench::runFinished, this, &RunPanel::showResult);
    connect(&workbench, &Workbench::textArrived, this, [this](const QString& text) {
        output_->moveCursor(QTextCursor::End);
        output_->insertPlainText(text);
    });
    if (const Measurement* measurement = document.measurement(); measurement != nullptr) {
        if (const auto& result = measurement->result) showResult(*result);
    }
}

QSpinBox* RunPanel::makeCount(int64_t Workload::* field, int64_t least, int64_t most,
                              const QString& explanation) {
    auto* box = new QSpinBox;
    box->setRange(static_cast<int>(least), static_cast<int>(most));
    box->setValue(static_cast<int>(document_.project().workload.*field));
    box->setFixedWidth(fontMetrics().horizontalAdvance(QStringLiteral("0000000000")));
    box->setToolTip(explanation);
    box->setAccessibleName(explanation);
    connect(box, &QSpinBox::valueChanged, this, [this, field](int value) {
        Workload edited = document_.project().workload;
        edited.*field = value;
        document_.setWorkload(edited);
    });
    return box;
}

void RunPanel::showResult(const RunResult& result) {
    const QString text = toQt(result.text.value_or(joinIntegers(result.sequences.front(), ",")));
    if (text != output_->toPlainText()) output_->setPlainText(text);
}

}  // namespace layerlane::ui
