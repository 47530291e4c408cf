#include "ui/plots/time_panel.h"

#include "core/report/profile/trace_file.h"
#include "ui/common/text.h"
#include "ui/plots/memory_plot.h"

namespace layerlane::ui {

TimePanel::TimePanel(const Workbench& workbench, Document& document, QWidget* parent)
    : PlotPanel(document, parent),
      timeline_(named(new TimelinePlot(document), "timeline-plot")),
      memory_(named(new MemoryPlot, "memory-over-time")),
      exportTrace_(addExport(tr("Trace for Perfetto…"), "trace.json", [this](const QString& file) {
          if (run_ == nullptr) return;
          TraceFile trace(toPath(file), run_->layout);
          trace.add(run_->trace);
          trace.commit();
      })) {
    addPlot(timeline_, 3);
    addPlot(memory_, 2);
    for (const Plot* plot : std::initializer_list<Plot*>{timeline_, memory_})
        connect(plot, &Plot::zoomed, this, [this] { setFollowing(false); });
    connect(&workbench, &Workbench::measuringBegan, this, [this] { setFollowing(true); });
}

void TimePanel::refresh() {
    constexpr double tokensShown = 2;
    const Measurement* run = document().measurement();
    if (run != nullptr && run->trace.spans().empty()) run = nullptr;
    run_.reset();
    double seconds = HUGE_VAL;
    QString kind;
    if (run != nullptr) {
        run_ = std::make_shared<const RunInTime>(
            RunInTime{run->trace, run->layout, run->machine, run->replannedAt});
        seconds = tokensShown * run->secondsPerToken().value_or(HUGE_VAL);
        kind = tr("(%1)").arg(run->kindOfFigures());
    }
    setNote(run != nullptr ? tr("Scroll to zoom, drag to pan, double-click to see it all") : QString());
    exportTrace_->setEnabled(run != nullptr);
    timeline_->setCaption(kind);
    memory_->setCaption(kind);
    timeline_->setRun(run_, seconds);
    memory_->setRun(run_);
}

}  // namespace layerlane::ui
