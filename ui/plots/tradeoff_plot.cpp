#include "ui/plots/tradeoff_plot.h"

#include "core/base/csv.h"
#include "core/base/strings.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/state/edits.h"

namespace layerlane::ui {

TradeoffPlot::TradeoffPlot(Document& document, QWidget* parent)
    : Plot(tr("Tokens/s against loss"), parent), document_(document) {
    setCaption(tr("(predicted)"));
    xAxis->ticker()->setTickCount(3);
    yAxis->ticker()->setTickCount(4);
}

void TradeoffPlot::refresh() {
    points_.clear();
    for (size_t index = 0; index < document_.revision().plans.size(); ++index) {
        const Situation& situation = document_.situationOf(index);
        const std::optional<double> loss = document_.lossOf(situation.layout);
        if (loss && situation.fit.fits())
            points_.push_back(
                {document_.revision().plans[index].name, *loss, 1 / situation.secondsPerToken(), index});
    }
    xAxis->setRange(extent());
    rebuild();
}

QCPRange TradeoffPlot::extent() const {
    double most = 0.001;
    for (const Point& point : points_) most = std::max(most, point.loss);
    return {-0.06 * most, 1.1 * most};
}

void TradeoffPlot::rebuild() {
    clearPlottables();
    std::vector<Legend::Entry> key;
    double fastest = 0;
    for (const Point& point : points_) {
        const QColor color = planColor(point.planIndex);
        const bool isActive = point.planIndex == document_.revision().activeIndex;
        QCPGraph* graph = addGraph();
        graph->addData(point.loss, point.tokensPerSecond);
        graph->setScatterStyle({QCPScatterStyle::ssCircle, isActive ? palette().color(QPalette::Text) : color,
                                color, isActive ? 12.0 : 9.0});
        key.push_back({toQt(point.name), color});
        fastest = std::max(fastest, point.tokensPerSecond);
    }
    yAxis->setRange(0, 1.15 * fastest);
    setKey(std::move(key));
    setPlaceholder(points_.empty() ? tr("No plan fits") : QString());
    replot(rpQueuedReplot);
}

const TradeoffPlot::Point* TradeoffPlot::pointAt(const QPoint& position) const {
    const auto distance = [&](const Point& point) {
        return QLineF(position, {xAxis->coordToPixel(point.loss), yAxis->coordToPixel(point.tokensPerSecond)})
            .length();
    };
    const auto nearest = std::ranges::min_element(points_, {}, distance);
    return nearest != points_.end() && distance(*nearest) < fontMetrics().height() ? &*nearest : nullptr;
}

void TradeoffPlot::clickAt(const QPoint& position) {
    if (const Point* point = pointAt(position)) edits::switchPlan(document_, point->planIndex);
}

QString TradeoffPlot::describeAt(const QPoint& position) const {
    const Point* point = pointAt(position);
    if (point == nullptr) return {};
    return tr("%1\n%2\nKL divergence %3")
        .arg(toQt(point->name),
             toQt(Speed::of(document_.situationOf(point->planIndex).prediction).describe()),
             toQt(formatLoss(point->loss)));
}

std::string TradeoffPlot::toCsv() const {
    std::string csv = "plan,loss_nats,predicted_tokens_per_second\r\n";
    for (const Point& point : points_)
        csv += concat(csvText(point.name), ",", dumpJson(point.loss), ",", dumpJson(point.tokensPerSecond),
                      "\r\n");
    return csv;
}

}  // namespace layerlane::ui
