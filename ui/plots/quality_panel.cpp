#include "ui/plots/quality_panel.h"

#include "core/plan/quality/mix.h"
#include "core/plan/stored_summary.h"
#include "ui/common/text.h"
#include "ui/dialogs/map_dialogs.h"
#include "ui/plots/layer_plot.h"
#include "ui/state/edits.h"

namespace layerlane::ui {

QualityPanel::QualityPanel(Workbench& workbench, Document& document, QWidget* parent)
    : PlotPanel(document, parent),
      workbench_(workbench),
      measure_(named(new QPushButton(tr("Measure")), "measure-loss")),
      precision_(named(new QComboBox, "loss-precision")),
      mix_(named(new QPushButton(tr("Fit with the least loss")), "least-loss")),
      plot_(named(new LayerPlot(document, tr("Loss"), Unit::Loss), "loss-plot")) {
    measure_->setToolTip(
        tr("Read the samples once for each layer and each kind of matrix, with that one rounded"));
    mix_->setToolTip(tr("Make a plan that fits in fast memory, by choosing a precision for each matrix"));
    precision_->setAccessibleName(tr("Precision shown"));
    for (const Precision precision : lossyPrecisions)
        precision_->insertItem(0, tr("All as %1").arg(toQt(typeName(precision))),
                               static_cast<int>(precision));
    precision_->setCurrentIndex(0);
    precision_->addItem(tr("As planned"));
    for (QWidget* control : std::initializer_list<QWidget*>{measure_, precision_, mix_}) addControl(control);
    addPlot(plot_, 1);
    hideFollowing();
    auto* arguments = new QPushButton(tr("llama-quantize…"));
    arguments->setToolTip(tr("The arguments that make a GGUF with this plan's precisions"));
    addControl(arguments);

    connect(measure_, &QPushButton::clicked, &workbench, &Workbench::measureLosses);
    connect(mix_, &QPushButton::clicked, this, &QualityPanel::chooseMix);
    connect(arguments, &QPushButton::clicked, this,
            [this, &document] { showExport(*this, document, PlanFormat::LlamaQuantize); });
    connect(precision_, &QComboBox::currentIndexChanged, this, &QualityPanel::refresh);
    connect(&document, &Document::lossesChanged, this, &QualityPanel::refresh);
    connect(&workbench, &Workbench::busyChanged, this, &QualityPanel::enableButtons);
    // A mix for an earlier plan or machine would take back what has been done since.
    connect(&document, &Document::planChanged, this, [this] {
        work_.dropAll();
        isMixing_ = false;
        enableButtons();
    });
    enableButtons();
}

void QualityPanel::enableButtons() {
    const bool isMeasured = !document().losses().isEmpty();
    measure_->setEnabled(!workbench_.isBusy() && document().model().whyItCannotRun.empty());
    precision_->setEnabled(isMeasured);
    mix_->setEnabled(isMeasured && !isMixing_);
}

void QualityPanel::refresh() {
    enableButtons();
    const Losses& losses = document().losses();
    LayerPlot::Content content{.bars = document().outline().layers()};
    if (losses.isEmpty()) {
        content.whyEmpty =
            document().model().whyItCannotRun.empty()
                ? tr("Press Measure to see what each layer loses at each precision, on your samples")
                : tr("The loss can be measured only for a model that runs");
        plot_->setContent(std::move(content));
        return;
    }
    const QVariant chosen = precision_->currentData();
    const Layout layout =
        chosen.isNull()
            ? document().layout()
            : Layout(document().outline(), {{"", {.precision = static_cast<Precision>(chosen.toInt())}}});
    content.series =
        lossSeries(document().outline(), document().matrices(), losses.under(layout, document().matrices()));
    content.whyEmpty = tr("Stored like this, the model loses nothing");
    plot_->setCaption(
        tr("(%1) is a KL divergence of %2 in all, measured on %L3 tokens")
            .arg(precision_->currentText(), toQt(formatLoss(document().lossOf(layout).value_or(0))))
            .arg(losses.tokens));
    plot_->setContent(std::move(content));
    if (!isMixing_) setNote({});
}

void QualityPanel::chooseMix() {
    isMixing_ = true;
    enableButtons();
    setNote(tr("Choosing…"));
    const auto adopt = [this](const Mix& mix) {
        edits::adoptPlan(document(), "least loss", mix.plan, document().workload().context);
        isMixing_ = false;
        precision_->setCurrentIndex(precision_->count() - 1);
        enableButtons();
        setNote({});
        emit mixChosen(toQt(mix.describe()), mix.residence < Residence::Disk);
    };
    work_.add(
        [outline = document().outline(), losses = document().losses(), now = document().situation()] {
            PlanRequest request = PlanRequest::of(now.workload);
            request.earlier = now.plan;
            return leastLossInFastMemory(outline, losses, now.machine, request);
        },
        adopt);
}

}  // namespace layerlane::ui
