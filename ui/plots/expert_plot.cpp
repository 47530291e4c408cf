#include "ui/plots/expert_plot.h"

#include <cmath>

#include "core/report/view/expert_use.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace layerlane::ui {

ExpertPlot::ExpertPlot(Document& document, QWidget* parent)
    : Plot(tr("Experts"), parent), document_(document), cells_(new QCPItemPixmap(this)) {
    const auto experts = static_cast<double>(document.outline().mixtures().front().size());
    cells_->topLeft->setCoords(extent().lower, experts - 0.5);
    cells_->bottomRight->setCoords(extent().upper, -0.5);
    cells_->setScaled(true, Qt::IgnoreAspectRatio, Qt::FastTransformation);
    xAxis->setRange(extent());
    yAxis->setRange(-0.5, experts - 0.5);
    const auto wholeNumbers = QSharedPointer<QCPAxisTickerFixed>::create();
    wholeNumbers->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
    yAxis->setTicker(wholeNumbers);
    for (QCPAxis* axis : {xAxis, yAxis}) axis->grid()->setVisible(false);
}

void ExpertPlot::refresh() {
    const Measurement* run = document_.measurement();
    routing_ = run != nullptr && !run->routing.isEmpty() ? run->routing : document_.workload().routing;
    showsHits_ = document_.currentMeasurement() != nullptr && !document_.fit().cachedExperts().empty() &&
                 !routing_.misses().empty();
    rebuild();
}

QImage ExpertPlot::drawCells() const {
    const auto& mixtures = document_.outline().mixtures();
    QImage image(static_cast<int>(mixtures.size()), static_cast<int>(mixtures.front().size()),
                 QImage::Format_RGB32);
    double most = 0;
    for (const auto& experts : mixtures) {
        for (const ModuleId id : experts)
            most = std::max(most, useOf(routing_, document_.outline()[id]).share);
    }
    for (const auto& experts : mixtures) {
        for (const ModuleId id : experts) {
            const OutlineModule& expert = document_.outline()[id];
            const ExpertUse use = useOf(routing_, expert);
            const Placement& placement = document_.layout()[id];
            QColor color = laneColor(placement.lane);
            if (showsHits_ && placement.isStreamed() && use.count > 0)
                color =
                    blend(hitColor(), color, static_cast<float>(use.misses) / static_cast<float>(use.count));
            // The faintest still shows its lane.
            const double heat = 0.1 + 0.9 * use.share / std::max(most, 1e-9);
            image.setPixelColor(expert.mixture, image.height() - 1 - expert.expert,
                                blend(palette().color(QPalette::Base), color, static_cast<float>(heat)));
        }
    }
    return image;
}

void ExpertPlot::rebuild() {
    const Outline& outline = document_.outline();
    const bool isCounted = routing_.suits(outline);
    std::vector<Legend::Entry> key;
    cells_->setVisible(isCounted);
    if (isCounted) {
        cells_->setPixmap(QPixmap::fromImage(drawCells()));
        for (const auto& [lane, share] : shareOfChoicesByLane(routing_, document_.layout()))
            key.push_back({tr("%1: %2% of choices").arg(toQt(lane.label())).arg(std::lround(100 * share)),
                           laneColor(lane)});
        if (const auto hits = showsHits_ ? shareOfHits(routing_, document_.layout()) : std::nullopt)
            key.push_back({tr("Cache hits: %1%").arg(std::lround(100 * *hits)), hitColor()});
    }
    const auto names = QSharedPointer<QCPAxisTickerText>::create();
    const double room = std::max(1, width() / (fontMetrics().height() * 6));
    const auto stride =
        static_cast<size_t>(std::ceil(std::min(xAxis->range().size(), extent().size()) / room));
    for (size_t column = 0; column < outline.mixtures().size(); column += stride) {
        const ModuleId layer =
            *std::prev(std::ranges::upper_bound(outline.layers(), outline.mixtures()[column].front()));
        names->addTick(static_cast<double>(column), toQt(outline.shortName(layer)));
    }
    xAxis->setTicker(names);
    setCaption(isCounted ? tr("(stronger is chosen more)") : QString());
    setPlaceholder(isCounted ? QString() : tr("Press Run to count their use"));
    setKey(std::move(key));
    replot(rpQueuedReplot);
}

std::optional<ModuleId> ExpertPlot::expertAt(const QPoint& position) const {
    const auto& mixtures = document_.outline().mixtures();
    const long column = std::lround(xAxis->pixelToCoord(position.x()));
    const long row = std::lround(yAxis->pixelToCoord(position.y()));
    if (!cells_->visible() || column < 0 || column >= std::ssize(mixtures) || row < 0 ||
        row >= std::ssize(mixtures[column]))
        return std::nullopt;
    return mixtures[column][row];
}

QString ExpertPlot::describeAt(const QPoint& position) const {
    const std::optional<ModuleId> id = expertAt(position);
    if (!id) return {};
    const OutlineModule& expert = document_.outline()[*id];
    const ExpertUse use = useOf(routing_, expert);
    const bool isCached = showsHits_ && document_.layout()[*id].isStreamed();
    return tr("%1\nChosen %2 times, %3% of its layer's choices\n%4%5")
        .arg(toQt(expert.path), QString::number(use.count), QString::number(100 * use.share, 'f', 1),
             toQt(document_.layout()[*id].lane.label()),
             isCached ? tr(", found in the cache %1 times").arg(use.count - use.misses) : QString());
}

void ExpertPlot::clickAt(const QPoint& position) {
    if (const std::optional<ModuleId> id = expertAt(position)) document_.select({*id});
}

std::string ExpertPlot::toCsv() const {
    return expertUseAsCsv(routing_, document_.layout());
}

}  // namespace layerlane::ui
