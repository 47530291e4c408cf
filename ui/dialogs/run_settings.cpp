#include "ui/dialogs/run_settings.h"

#include <QCheckBox>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QRegularExpression>

#include <algorithm>
#include <limits>
#include <optional>

#include "core/base/typed_numbers.h"
#include "ui/dialogs/dialog_parts.h"

namespace layerlane::ui {
namespace {

/// Also takes counts as the command line does, such as 32k.
class CountBox : public QSpinBox {
protected:
    QValidator::State validate(QString& text, int& /*cursor*/) const override {
        static const QRegularExpression unfinished(QStringLiteral(R"(^[\d.,_\s]*[kKmM]?\s*$)"),
                                                   QRegularExpression::UseUnicodePropertiesOption);
        if (countIn(text).value_or(-1) >= minimum()) return QValidator::Acceptable;
        return unfinished.match(text).hasMatch() ? QValidator::Intermediate : QValidator::Invalid;
    }

    /// Too much becomes the most that is allowed, since refusing the last key would leave 32 of 32k.
    int valueFromText(const QString& text) const override {
        return static_cast<int>(std::min<int64_t>(countIn(text).value_or(value()), maximum()));
    }

    // QSpinBox would take the commas out of "1,5".
    void fixup(QString& /*text*/) const override {}

private:
    std::optional<int64_t> countIn(const QString& text) const {
        bool isLocalNumber = false;
        const int64_t local = locale().toLongLong(text, &isLocalNumber);
        return isLocalNumber ? local : parseCount(text.toStdString());
    }
};

template <typename Value>
QWidget* makeSamplingBox(Document& document, Value Sampling::* field, double most, double step,
                         const QString& atZero = {}) {
    auto* box = new QDoubleSpinBox;
    box->setDecimals(std::is_integral_v<Value> ? 0 : 2);
    box->setRange(0, most);
    box->setSingleStep(step);
    box->setSpecialValueText(atZero);
    box->setValue(static_cast<double>(document.workload().sampling.*field));
    QObject::connect(box, &QDoubleSpinBox::valueChanged, &document, [&document, field](double value) {
        Workload edited = document.workload();
        edited.sampling.*field = static_cast<Value>(value);
        document.setWorkload(edited);
    });
    return box;
}

QWidget* makeChatBox(Document& document) {
    auto* box = named(new QCheckBox(QObject::tr("Put prompts into the model's &chat format")), "chat");
    box->setChecked(document.workload().chat);
    QObject::connect(box, &QCheckBox::toggled, &document, [&document](bool isOn) {
        Workload edited = document.workload();
        edited.chat = isOn;
        document.setWorkload(edited);
    });
    return box;
}

void addSampling(QFormLayout& form, Document& document) {
    constexpr double largest = std::numeric_limits<int>::max();
    form.addRow(headingLabel(QObject::tr("Choosing tokens")));
    form.addRow(QObject::tr("&Temperature"),
                named(makeSamplingBox(document, &Sampling::temperature, Sampling::hottest, 0.1,
                                      QObject::tr("0: the likeliest")),
                      "temperature"));
    const std::array sampled{makeSamplingBox(document, &Sampling::topK, largest, 10, QObject::tr("0: all")),
                             makeSamplingBox(document, &Sampling::topP, 1, 0.05),
                             makeSamplingBox(document, &Sampling::minP, 1, 0.01),
                             makeSamplingBox(document, &Sampling::seed, largest, 1)};
    form.addRow(QObject::tr("Top-&k"), named(sampled[0], "top-k"));
    form.addRow(QObject::tr("Top-&p"), named(sampled[1], "top-p"));
    form.addRow(QObject::tr("M&in-p"), named(sampled[2], "min-p"));
    form.addRow(QObject::tr("&Seed"), named(sampled[3], "seed"));
    const auto enable = [&document, sampled] {
        for (QWidget* box : sampled) box->setEnabled(!document.workload().sampling.isGreedy());
    };
    enable();
    QObject::connect(&document, &Document::workloadChanged, &form, enable);
}

}  // namespace

QSpinBox* makeCountBox(Document& document, int64_t Workload::* field, int64_t least, int64_t most,
                       const QString& meaning) {
    auto* box = new CountBox;
    box->setRange(static_cast<int>(least), static_cast<int>(most));
    box->setToolTip(meaning);
    box->setAccessibleName(meaning);
    const auto follow = [&document, box, field] {
        const auto value = static_cast<int>(document.workload().*field);
        if (value != box->value()) box->setValue(value);
    };
    follow();
    QObject::connect(&document, &Document::workloadChanged, box, follow);
    QObject::connect(box, &QSpinBox::valueChanged, &document, [&document, field](int value) {
        Workload edited = document.workload();
        edited.*field = value;
        document.setWorkload(edited);
    });
    return box;
}

QSpinBox* makeContextBox(Document& document) {
    return makeCountBox(document, &Workload::context, 1,
                        std::min(document.model().positionLimit, RunShape::mostTokens),
                        QObject::tr("How many tokens the plan leaves room for, prompt and output together"));
}

void showRunSettings(QWidget& parent, Document& document) {
    QDialog* dialog = makeDialog(parent, QObject::tr("Run settings"));
    auto* form = new QFormLayout(dialog);
    const auto add = [&](const QString& label, const char* name, QWidget* box) {
        form->addRow(label, named(box, name));
    };
    form->addRow(headingLabel(QObject::tr("Measuring")));
    add(QObject::tr("&Batch"), "batch",
        makeCountBox(document, &Workload::batch, 1, RunShape::largestBatch,
                     QObject::tr("Sequences at once; samples are repeated to fill it")));
    add(QObject::tr("&Warm-up runs"), "warm-ups",
        makeCountBox(document, &Workload::warmUps, 0, Workload::mostRepeats,
                     QObject::tr("Runs that come first and are not measured")));
    add(QObject::tr("&Repeats"), "repeats",
        makeCountBox(document, &Workload::repeats, 1, Workload::mostRepeats,
                     QObject::tr("How many times each sample is measured")));
    if (document.outline()[rootModule].demands.takesChunks) {
        add(QObject::tr("C&hunk"), "chunk",
            makeCountBox(
                document, &Workload::chunkTokens, 1, RunShape::mostTokens,
                QObject::tr(
                    "How many tokens of a prompt are read at a time. Fewer need less working memory.")));
    }

    if (document.model().task == Task::ContinueText) form->addRow(makeChatBox(document));
    if (generates(document.model().task)) addSampling(*form, document);

    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
    form->addRow(buttons);
    QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    dialog->open();
}

}  // namespace layerlane::ui
