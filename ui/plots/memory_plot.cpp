#include "ui/plots/memory_plot.h"

#include <algorithm>

#include "core/report/view/plot_tables.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace layerlane::ui {

MemoryPlot::MemoryPlot(QWidget* parent) : Plot(tr("Memory over time"), parent) {
    xAxis->setTicker(tickerFor(Unit::Seconds));
    xAxis->grid()->setVisible(false);
    yAxis->setTicker(tickerFor(Unit::Bytes));
}

const Trace& MemoryPlot::trace() const {
    static const Trace none;
    return run_ ? run_->trace : none;
}

int64_t MemoryPlot::budgetOf(Lane lane) const {
    const MachineLane* found = run_->machine.find(lane);
    return found != nullptr ? found->budget : 0;
}

void MemoryPlot::setRun(std::shared_ptr<const RunInTime> run) {
    run_ = std::move(run);
    if (extent().size() > 0) xAxis->setRange(extent());
    rebuild();
}

void MemoryPlot::rebuild() {
    clearPlottables();
    std::vector<Legend::Entry> key;
    double mostUsed = 0;
    for (const auto& [lane, envelope] : trace().memory()) {
        QVector<QCPGraphData> points;
        double peak = 0;
        for (const Envelope::Point& point : envelope.points()) {
            points << QCPGraphData(point.time, point.value);
            peak = std::max(peak, point.value);
        }
        QCPGraph* used = addGraph();
        used->setName(toQt(lane.label()));
        // A point is the peak since the one before it.
        used->setLineStyle(QCPGraph::lsStepRight);
        used->setPen(QPen(laneColor(lane), 2, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
        used->setAntialiased(false);
        used->data()->set(points, true);

        QCPGraph* budget = addGraph();
        budget->setName(tr("%1 budget").arg(used->name()));
        budget->setPen(QPen(laneColor(lane), 1, Qt::DashLine));
        budget->setAntialiased(false);
        budget->setData({0, trace().end()}, QVector<double>(2, static_cast<double>(budgetOf(lane))));
        key.push_back(
            {tr("%1: %2 of %3").arg(used->name(), inUnit(peak, Unit::Bytes), bytesText(budgetOf(lane))),
             laneColor(lane), Legend::Entry::Mark::Line});
        mostUsed = std::max(mostUsed, peak);
    }
    // A budget far above what is used would flatten everything.
    double tallest = mostUsed;
    for (const auto& [lane, envelope] : trace().memory()) {
        const auto budget = static_cast<double>(budgetOf(lane));
        if (budget < 4 * mostUsed) tallest = std::max(tallest, budget);
    }
    if (!key.empty()) key.push_back({tr("Budget"), mutedText(palette()), Legend::Entry::Mark::DashedLine});
    fitHeight(tallest);
    setPlaceholder(key.empty() ? tr("Press Run to measure") : QString());
    setKey(std::move(key));
    replot(rpQueuedReplot);
}

QString MemoryPlot::describeAt(const QPoint& position) const {
    const double time = xAxis->pixelToCoord(position.x());
    QStringList lines;
    for (const auto& [lane, envelope] : trace().memory()) {
        const auto point = std::ranges::lower_bound(envelope.points(), time, {}, &Envelope::Point::time);
        if (point != envelope.points().end())
            lines << tr("%1: %2 of %3")
                         .arg(toQt(lane.label()), inUnit(point->value, Unit::Bytes),
                              bytesText(budgetOf(lane)));
    }
    return lines.isEmpty() ? QString() : tr("At %1\n%2").arg(secondsText(time), lines.join('\n'));
}

std::string MemoryPlot::toCsv() const {
    return memoryAsCsv(trace());
}

}  // namespace layerlane::ui
