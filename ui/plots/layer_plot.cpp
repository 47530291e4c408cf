#include "ui/plots/layer_plot.h"

#include <algorithm>
#include <cmath>

#include "core/base/module_path.h"
#include "core/plan/cards.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace layerlane::ui {
namespace {

constexpr double leastBarPixels = 3;
constexpr size_t mostNamedInFull = 5;

/// "3" for a block, "3.mlp" for a part of one.
QString tickLabelOf(const Outline& outline, ModuleId id) {
    const PartOfLayer part(outline, id);
    if (part.list == id) return toQt(outline.shortName(id));
    return toQt(concat(lastSegment(outline[part.layer].path), part.below.empty() ? "" : ".",
                       lastSegment(part.below)));
}

}  // namespace

LayerPlot::LayerPlot(Document& document, const QString& title, Unit unit, QWidget* parent)
    : Plot(title, parent), document_(document), unit_(unit) {
    xAxis->grid()->setVisible(false);
    yAxis->setTicker(tickerFor(unit));
    yAxis2->setRange(0, 1);
    connect(&document, &Document::selectionChanged, this, &LayerPlot::rebuild);
}

void LayerPlot::setContent(Content content) {
    const bool hasOtherBars = content.bars != content_.bars;
    content_ = std::move(content);
    totals_ = totalsOf(content_.series, content_.bars.size());
    if (hasOtherBars) xAxis->setRange(extent());
    rebuild();
}

void LayerPlot::rebuild() {
    stride_ = static_cast<size_t>(
        std::max(std::ceil(xAxis->range().size() * leastBarPixels / std::max(width(), 1)), 1.0));
    drawn_ = tallestOfEach(totals_, stride_);
    positions_.clear();
    const auto positionOf = [this](size_t bar) {
        return static_cast<double>(bar - bar % stride_) + static_cast<double>(stride_ - 1) / 2;
    };
    std::erase_if(drawn_, [&](size_t bar) {
        return std::abs(positionOf(bar) - xAxis->range().center()) >
               (xAxis->range().size() + static_cast<double>(stride_)) / 2;
    });
    for (const size_t bar : drawn_) positions_ << positionOf(bar);

    clearPlottables();
    std::vector<Legend::Entry> key;
    tallest_ = 0;
    if (!content_.series.empty()) {
        markSelection();
        addBars(key);
        addOverlays(key);
        labelBars();
    }
    fitHeight(tallest_);
    setKey(std::move(key));
    setPlaceholder(content_.series.empty() ? content_.whyEmpty : QString());
    replot(rpQueuedReplot);
}

QVector<double> LayerPlot::thinned(const std::vector<double>& values) const {
    QVector<double> kept;
    for (const size_t bar : drawn_) kept << values[bar];
    return kept;
}

void LayerPlot::addBars(std::vector<Legend::Entry>& key) {
    QCPBars* below = nullptr;
    for (const LayerSeries& part : content_.series) {
        const QColor color = content_.isPrediction ? paler(seriesColor(part), palette()) : seriesColor(part);
        auto* bars = new QCPBars(xAxis, yAxis);
        bars->setName(toQt(part.name()));
        bars->setPen(Qt::NoPen);
        bars->setBrush(color);
        bars->setAntialiased(false);
        bars->setAntialiasedFill(false);
        bars->setStackingGap(0);
        bars->setWidth(0.8 * static_cast<double>(stride_));
        bars->setData(positions_, thinned(part.values), true);
        bars->moveAbove(std::exchange(below, bars));
        // With many lanes, the full names would leave the bars no room.
        const bool isOfLane =
            part.kind == LayerSeries::Kind::Compute || part.kind == LayerSeries::Kind::Weights;
        key.push_back(
            {isOfLane && content_.series.size() > mostNamedInFull ? toQt(part.lane.label()) : bars->name(),
             color});
    }
    for (const size_t bar : drawn_) tallest_ = std::max(tallest_, totals_[bar]);
}

void LayerPlot::addOverlays(std::vector<Legend::Entry>& key) {
    const auto addLine = [&](const std::vector<double>& values, const Legend::Entry& entry) {
        QCPGraph* graph = addGraph();
        graph->setName(entry.text);
        graph->setData(positions_, thinned(values), true);
        for (const size_t bar : drawn_) tallest_ = std::max(tallest_, values[bar]);
        key.push_back(entry);
        return graph;
    };
    for (const auto& [index, plan] : content_.otherPlans) {
        QCPGraph* line = addLine(plan.values, {toQt(plan.name), planColor(index), Legend::Entry::Mark::Line});
        if (!drawn_.empty()) {
            // Steps end at their points, which is half way across the outer bars.
            const double half = static_cast<double>(stride_) / 2;
            line->addData(positions_.front() - half, plan.values[drawn_.front()]);
            line->addData(positions_.back() + half, plan.values[drawn_.back()]);
        }
        line->setLineStyle(QCPGraph::lsStepCenter);
        line->setPen(QPen(planColor(index), 1.5));
    }
    if (content_.predicted.empty()) return;
    const QColor text = palette().color(QPalette::Text);
    QCPGraph* marks = addLine(content_.predicted, {tr("Predicted"), text, Legend::Entry::Mark::Diamond});
    marks->setLineStyle(QCPGraph::lsNone);
    marks->setScatterStyle(
        {QCPScatterStyle::ssDiamond, text, palette().color(QPalette::Base),
         std::clamp<double>(0.6 * width() / static_cast<double>(drawn_.size() + 1), 3, 7)});
}

void LayerPlot::markSelection() {
    const Outline& outline = document_.outline();
    const ModuleIds& selection = document_.selection();
    auto* marks = new QCPBars(xAxis, yAxis2);
    marks->setName("selection");
    // A line above the bars, which nobody takes for one of them.
    constexpr double thickness = 0.025;
    marks->setBaseValue(1 - thickness);
    marks->setPen(Qt::NoPen);
    marks->setAntialiasedFill(false);
    marks->setBrush(palette().color(QPalette::Link));
    marks->setWidth(static_cast<double>(stride_));
    const auto isMarked = [&](ModuleId id) {
        const auto inside = std::ranges::lower_bound(selection, id);
        if (inside != selection.end() && *inside < outline[id].end) return true;
        for (; id != rootModule; id = outline[id].parent) {
            if (std::ranges::binary_search(selection, id)) return true;
        }
        return false;
    };
    for (size_t place = 0; place < drawn_.size(); ++place) {
        const size_t first = drawn_[place] - drawn_[place] % stride_;
        const auto group =
            std::span(content_.bars).subspan(first, std::min(stride_, content_.bars.size() - first));
        if (std::ranges::any_of(group, isMarked))
            marks->addData(positions_[static_cast<qsizetype>(place)], thickness);
    }
}

void LayerPlot::labelBars() {
    const QFontMetrics metrics(xAxis->tickLabelFont());
    const double pixelsEach = std::max(width() - 5.0 * metrics.height(), 1.0) / xAxis->range().size();
    const auto ticker = QSharedPointer<QCPAxisTickerText>::create();
    std::vector<std::pair<double, double>> taken;
    const auto place = [&](size_t bar) {
        const QString label = metrics.elidedText(tickLabelOf(document_.outline(), content_.bars[bar]),
                                                 Qt::ElideRight, 8 * metrics.height());
        const double centre = (static_cast<double>(bar) - xAxis->range().lower) * pixelsEach;
        const double half = metrics.horizontalAdvance(label) / 2.0 + 3;
        const bool collides = std::ranges::any_of(
            taken, [&](const auto& other) { return std::abs(other.first - centre) < other.second + half; });
        if (collides || centre + half > xAxis->range().size() * pixelsEach + 14) return;
        taken.emplace_back(centre, half);
        ticker->addTick(static_cast<double>(bar), label);
    };
    if (drawn_.empty()) return;
    place(drawn_.back());
    place(drawn_.front());
    const auto step = static_cast<size_t>(std::ceil(1.4 * metrics.height() / pixelsEach));
    for (size_t bar = drawn_.front() / step * step + 1; bar < drawn_.back(); bar += step) place(bar);
    xAxis->setTicker(ticker);
}

std::optional<size_t> LayerPlot::barAt(const QPoint& position) const {
    const long bar = std::lround(xAxis->pixelToCoord(position.x()));
    const auto found = std::ranges::find(drawn_, static_cast<size_t>(bar) / stride_,
                                         [this](size_t each) { return each / stride_; });
    return bar >= 0 && found != drawn_.end() && !content_.series.empty() ? std::optional(*found)
                                                                         : std::nullopt;
}

void LayerPlot::clickAt(const QPoint& position) {
    if (const auto bar = barAt(position)) document_.select({content_.bars[*bar]});
}

QString LayerPlot::describeAt(const QPoint& position) const {
    const auto bar = barAt(position);
    if (!bar) return {};
    QStringList lines{toQt(document_.outline()[content_.bars[*bar]].path)};
    if (stride_ > 1) lines << tr("The tallest of %1 here; zoom in for the rest").arg(stride_);
    const auto add = [&](const QString& name, double value) {
        lines << tr("%1: %2").arg(name, inUnit(value, unit_));
    };
    for (const LayerSeries& part : content_.series) {
        if (part.values[*bar] > 0) add(toQt(part.name()), part.values[*bar]);
    }
    add(content_.isPrediction ? tr("In all, predicted") : tr("In all"), totals_[*bar]);
    if (!content_.predicted.empty()) add(tr("Predicted"), content_.predicted[*bar]);
    for (const auto& [index, plan] : content_.otherPlans) add(toQt(plan.name), plan.values[*bar]);
    return lines.join('\n');
}

std::string LayerPlot::toCsv() const {
    std::vector<Overlay> overlays;
    if (!content_.predicted.empty()) overlays.push_back({"Predicted", content_.predicted});
    for (const auto& [index, plan] : content_.otherPlans) overlays.push_back(plan);
    return barsAsCsv(document_.outline(), content_.bars, content_.series, overlays,
                     unit_ == Unit::Seconds ? "seconds"
                     : unit_ == Unit::Bytes ? "bytes"
                                            : "nats");
}

}  // namespace layerlane::ui
