#include "ui/plot_row.h"

#include <QVBoxLayout>

#include "ui/layer_plot.h"
#include "ui/theme.h"
#include "ui/throttle.h"

namespace layerlane::ui {
namespace {

QWidget* framedPlot(const QString& title, QLabel* note, QWidget* control, LayerPlot* plot) {
    plot->setAccessibleName(title);
    note->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);

    auto* heading = new QHBoxLayout;
    heading->setContentsMargins(9, 5, 5, 0);
    heading->setSpacing(8);
    heading->addWidget(headingLabel(title));
    heading->addWidget(note, 1);
    heading->addWidget(control);

    auto* frame = new QFrame;
    frame->setFrameShape(QFrame::StyledPanel);
    frame->setBackgroundRole(QPalette::Base);
    frame->setAutoFillBackground(true);
    auto* layout = new QVBoxLayout(frame);
    layout->setContentsMargins({});
    layout->setSpacing(2);
    layout->addLayout(heading);
    layout->addWidget(plot, 1);
    return frame;
}

}  // namespace

PlotRow::PlotRow(Document& document, QWidget* parent)
    : QWidget(parent),
      document_(document),
      phase_(new QComboBox),
      memoryParts_(new QComboBox),
      latency_(new LayerPlot(document, LayerPlot::Unit::Seconds)),
      memory_(new LayerPlot(document, LayerPlot::Unit::Bytes)),
      latencyNote_(mutedLabel()),
      memoryNote_(mutedLabel()) {
    latency_->setObjectName("latency-plot");
    memory_->setObjectName("memory-plot");
    phase_->addItems({tr("Per token"), tr("Prompt")});
    phase_->setAccessibleName(tr("Phase"));
    memoryParts_->addItems({tr("Everything"), tr("Without weights")});
    memoryParts_->setAccessibleName(tr("Memory shown"));

    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(framedPlot(tr("Latency per layer"), latencyNote_, phase_, latency_), 1);
    layout->addWidget(framedPlot(tr("Memory per layer"), memoryNote_, memoryParts_, memory_), 1);

    for (QComboBox* choice : {phase_, memoryParts_})
        connect(choice, &QComboBox::currentIndexChanged, this, &PlotRow::refresh);
    connect(&document, &Document::planChanged, this, &PlotRow::refresh);
    refreshOnMeasurement(document, this, [this] { refresh(); });
    refresh();
}

void PlotRow::refresh() {
    const Measurement* measurement = document_.measurement();
    if (measurement == nullptr) return;
    const Phase phase = phase_->currentIndex() == 0 ? measurement->profile.latestPhase() : Phase::Prompt;
    // A simulated card's times are the CPU's, and have nothing to do with what is predicted for a real one.
    const auto& prediction = measurement->prediction;
    latency_->setSeries(latencySeries(measurement->profile, measurement->layout, phase),
                        prediction && !measurement->simulated
                            ? predictedLatencies((*prediction)[phase], document_.outline())
                            : std::vector<double>());
    std::vector<LayerSeries> memory = memorySeries(measurement->profile, measurement->layout);
    if (memoryParts_->currentIndex() == 1) {
        std::erase_if(memory,
                      [](const LayerSeries& part) { return part.kind == LayerSeries::Kind::Weights; });
    }
    memory_->setSeries(std::move(memory));

    QString note = measurement->simulated ? tr("simulated") : tr("measured");
    if (!document_.isMeasurementCurrent()) note = tr("%1, earlier plan").arg(note);
    memoryNote_->setText(note);
    latencyNote_->setText(
        phase == Phase::Prompt && phase_->currentIndex() == 0 ? tr("%1, prompt only").arg(note) : note);
}

}  // namespace layerlane::ui
