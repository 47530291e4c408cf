#include "ui/dialogs/sampling_dialog.h"

#include <QCheckBox>
#include <QDialogButtonBox>
#include <QDoubleSpinBox>
#include <QFormLayout>

#include <limits>

#include "ui/dialogs/dialog_parts.h"

namespace layerlane::ui {
namespace {

class SamplingDialog : public QDialog {
public:
    SamplingDialog(QWidget& parent, Document& document)
        : QDialog(&parent), document_(document), form_(new QFormLayout(this)) {
        constexpr double largest = std::numeric_limits<int>::max();
        setAttribute(Qt::WA_DeleteOnClose);
        setWindowTitle(QObject::tr("Sampling"));
        form_->addRow(own_);
        temperature_ = addBox(QObject::tr("&Temperature"), "temperature", {0, Sampling::hottest, 0.1},
                              QObject::tr("0: the likeliest"));
        topK_ = addBox(QObject::tr("Top-&k"), "top-k", {0, largest, 10}, QObject::tr("0: all"));
        topP_ = addBox(QObject::tr("Top-&p"), "top-p", {0, 1, 0.05});
        minP_ = addBox(QObject::tr("M&in-p"), "min-p", {0, 1, 0.01});
        seed_ = addBox(QObject::tr("&Seed"), "seed", {-1, largest, 1}, QObject::tr("new for each answer"));
        longest_ = addBox(QObject::tr("&Longest answer"), "longest-answer", {0, RunShape::mostTokens, 128},
                          QObject::tr("as the context allows"));
        longest_->setSuffix(QObject::tr(" tokens"));
        auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
        form_->addRow(buttons);
        connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
        connect(own_, &QCheckBox::toggled, this, [this](bool isOwn) {
            edit([&](Settings& settings) {
                settings.sampling = isOwn ? std::nullopt : std::optional(document_.ownSampling());
                settings.keepsSeed = false;
            });
            fill();
        });
        fill();
        follow(temperature_, &Sampling::temperature);
        follow(topK_, &Sampling::topK);
        follow(topP_, &Sampling::topP);
        follow(minP_, &Sampling::minP);
        connect(seed_, &QDoubleSpinBox::valueChanged, this, [this](double seed) {
            edit([&](Settings& settings) {
                settings.keepsSeed = seed >= 0;
                if (settings.sampling) settings.sampling->seed = std::max<int64_t>(std::llround(seed), 0);
            });
        });
        connect(longest_, &QDoubleSpinBox::valueChanged, this, [this](double tokens) {
            edit([&](Settings& settings) { settings.maxNewTokens = std::llround(tokens); });
        });
    }

private:
    using Settings = Conversation::Settings;

    struct Range {
        double least;
        double most;
        double step;
    };

    QDoubleSpinBox* addBox(const QString& label, const char* name, Range range, const QString& atLeast = {}) {
        auto* box = named(new QDoubleSpinBox, name);
        box->setDecimals(range.step < 1 ? 2 : 0);
        box->setRange(range.least, range.most);
        box->setSingleStep(range.step);
        box->setSpecialValueText(atLeast);
        form_->addRow(label, box);
        return box;
    }

    template <typename Value>
    void follow(QDoubleSpinBox* box, Value Sampling::* field) {
        connect(box, &QDoubleSpinBox::valueChanged, this, [this, field](double value) {
            edit([&](Settings& settings) {
                if (settings.sampling) (*settings.sampling).*field = static_cast<Value>(value);
            });
        });
    }

    void edit(const std::function<void(Settings&)>& change) {
        Settings settings = document_.conversation().settings();
        change(settings);
        document_.conversation().setSettings(settings);
        enable();
    }

    void fill() {
        const Settings& settings = document_.conversation().settings();
        const Sampling sampling = settings.sampling.value_or(document_.ownSampling());
        const auto set = [](QDoubleSpinBox* box, auto value) {
            const QSignalBlocker notTheUsersDoing(box);
            box->setValue(static_cast<double>(value));
        };
        const QSignalBlocker notTheUsersDoing(own_);
        own_->setChecked(!settings.sampling);
        set(temperature_, sampling.temperature);
        set(topK_, sampling.topK);
        set(topP_, sampling.topP);
        set(minP_, sampling.minP);
        set(seed_, settings.keepsSeed ? sampling.seed : -1);
        set(longest_, settings.maxNewTokens);
        enable();
    }

    void enable() {
        const std::optional<Sampling>& sampling = document_.conversation().settings().sampling;
        temperature_->setEnabled(sampling.has_value());
        for (QWidget* box : {topK_, topP_, minP_, seed_}) box->setEnabled(sampling && !sampling->isGreedy());
    }

    Document& document_;
    QFormLayout* form_;
    QCheckBox* own_ = named(new QCheckBox(QObject::tr("Use the &model's own settings")), "own-sampling");
    QDoubleSpinBox* temperature_ = nullptr;
    QDoubleSpinBox* topK_ = nullptr;
    QDoubleSpinBox* topP_ = nullptr;
    QDoubleSpinBox* minP_ = nullptr;
    QDoubleSpinBox* seed_ = nullptr;
    QDoubleSpinBox* longest_ = nullptr;
};

}  // namespace

void showSamplingDialog(QWidget& parent, Document& document) {
    (new SamplingDialog(parent, document))->open();
}

}  // namespace layerlane::ui
