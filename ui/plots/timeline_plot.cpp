#include "ui/plots/timeline_plot.h"

#include <algorithm>
#include <cmath>

#include "core/report/view/plot_tables.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace layerlane::ui {
namespace {

QColor colorOf(const Span& span) {
    if (span.kind == Span::Kind::DiskWait) return problemColor();
    if (span.kind == Span::Kind::Transfer || span.kind == Span::Kind::Copy) return workingColor();
    return span.kind == Span::Kind::Network ? networkColor() : laneColor(span.lane);
}

bool isStall(const Span& span) {
    return span.kind == Span::Kind::Transfer || span.kind == Span::Kind::DiskWait;
}

}  // namespace

class TimelinePlot::SpanLayer final : public QCPLayerable {
public:
    explicit SpanLayer(TimelinePlot* plot) : QCPLayerable(plot, "main"), plot_(plot) {}

protected:
    QRect clipRect() const override { return plot_->axisRect()->rect(); }
    void applyDefaultAntialiasingHint(QCPPainter* painter) const override { painter->setAntialiasing(false); }
    void draw(QCPPainter* painter) override { plot_->drawSpans(*painter); }

private:
    const TimelinePlot* plot_;
};

TimelinePlot::TimelinePlot(Document& document, QWidget* parent)
    : Plot(tr("Timeline"), parent), document_(document) {
    new SpanLayer(this);
    xAxis->setTicker(tickerFor(Unit::Seconds));
    yAxis->setRangeReversed(true);
    yAxis->grid()->setVisible(false);
    connect(&document, &Document::selectionChanged, this, [this] { replot(rpQueuedReplot); });
}

void TimelinePlot::setRun(std::shared_ptr<const RunInTime> run, double seconds) {
    run_ = std::move(run);
    tracks_.clear();
    if (run_) tracks_.assign(run_->trace.tracks().begin(), run_->trace.tracks().end());
    const QCPRange whole = extent();
    if (whole.size() > 0) xAxis->setRange(std::max(whole.lower, whole.upper - seconds), whole.upper);
    rebuild();
}

QCPRange TimelinePlot::extent() const {
    return run_ ? QCPRange(run_->trace.keptSince(), run_->trace.end()) : QCPRange();
}

void TimelinePlot::rebuild() {
    const auto ticker = QSharedPointer<QCPAxisTickerText>::create();
    std::vector<Legend::Entry> key;
    for (size_t row = 0; row < tracks_.size(); ++row) {
        const Span::Track& track = tracks_[row];
        ticker->addTick(static_cast<double>(row), toQt(track.label()));
        if (!track.isQueue)
            key.push_back({tr("Compute on %1").arg(toQt(track.lane.label())), laneColor(track.lane)});
    }
    if (std::ranges::any_of(tracks_, &Lane::isGpu, &Span::Track::lane))
        key.push_back({tr("Transfer"), workingColor()});
    if (std::ranges::any_of(tracks_, &Lane::isDisk, &Span::Track::lane))
        key.push_back({tr("Read"), laneColor(Lane::disk())});
    if (!tracks_.empty() && !tracks_.back().lane.host().isHere())
        key.push_back({tr("Network"), networkColor()});
    if (!tracks_.empty()) key.push_back({tr("Disk wait"), problemColor()});
    yAxis->setTicker(ticker);
    yAxis->setRange(-0.5, static_cast<double>(std::max<size_t>(tracks_.size(), 2)) - 0.5);
    setKey(std::move(key));
    setPlaceholder(tracks_.empty() ? tr("Press Run to see what each device does when") : QString());
    replot(rpQueuedReplot);
}

QRectF TimelinePlot::rectOf(const Span& span) const {
    const auto row = static_cast<double>(std::ranges::find(tracks_, span.track()) - tracks_.begin());
    // A link has a queue for each direction.
    const int queues = span.kind == Span::Kind::Read      ? run_->trace.readQueues()
                       : span.kind == Span::Kind::Network ? 2
                                                          : 1;
    const double height = 0.8 / queues;
    const double top = row - 0.4 + span.queue * height;
    // Far outside the plot, coordinates would overflow.
    const double left = std::max(xAxis->coordToPixel(span.start), -1.0);
    const double right = std::min<double>(xAxis->coordToPixel(span.end()), width());
    return {QPointF(left, yAxis->coordToPixel(top)), QPointF(right, yAxis->coordToPixel(top + height))};
}

void TimelinePlot::drawSpans(QCPPainter& painter) const {
    if (!run_) return;
    painter.setFont(xAxis->tickLabelFont());
    const QCPRange shown = xAxis->range();
    // Each pixel of a row is drawn once for each kind.
    std::map<std::tuple<Span::Kind, Lane, int>, double> reached;
    for (const bool stalls : {false, true}) {
        for (const Span& span : run_->trace.spans()) {
            if (isStall(span) != stalls || span.end() < shown.lower || span.start > shown.upper) continue;
            double& drawnTo = reached.try_emplace({span.kind, span.lane, span.queue}, -1).first->second;
            if (xAxis->coordToPixel(span.end()) <= drawnTo) continue;
            const QRectF rect = rectOf(span);
            drawSpan(painter, span, rect);
            drawnTo = std::ceil(rect.right());
        }
    }
    painter.setPen(QPen(palette().color(QPalette::Text), 1, Qt::DashLine));
    for (const double time : run_->replannedAt) {
        if (!shown.contains(time)) continue;
        const double x = xAxis->coordToPixel(time);
        painter.drawLine(QLineF(x, axisRect()->top(), x, axisRect()->bottom()));
    }
}

void TimelinePlot::drawSpan(QCPPainter& painter, const Span& span, const QRectF& rect) const {
    QRectF drawn = rect.adjusted(0, 0, rect.width() > 4 ? -1 : 0, span.kind == Span::Kind::Read ? -1 : 0);
    // A stall too short for a pixel is still seen, but does not pass for more than the computing around it.
    if (drawn.width() < 1 && isStall(span))
        drawn.setTop(drawn.bottom() - drawn.height() * std::max(drawn.width(), 0.25));
    drawn.setWidth(std::max(drawn.width(), 1.0));
    painter.fillRect(drawn, colorOf(span));
    if (span.kind == Span::Kind::Read || span.layer >= document_.outline().size()) return;
    if (std::ranges::binary_search(document_.selection(), span.layer))
        painter.fillRect(QRectF(drawn.left(), rect.top() - 3, drawn.width() + 1, 2),
                         palette().color(QPalette::Text));
    if (span.kind != Span::Kind::Compute || drawn.width() < 20) return;
    const QString name = toQt(document_.outline().shortName(span.layer));
    if (painter.fontMetrics().horizontalAdvance(name) + 2 > drawn.width()) return;
    painter.setPen(Qt::white);
    painter.drawText(drawn, Qt::AlignCenter, name);
}

std::optional<Span> TimelinePlot::spanAt(const QPoint& position) const {
    std::optional<Span> found;
    if (!run_) return found;
    const double early = xAxis->pixelToCoord(position.x() - 1);
    const double late = xAxis->pixelToCoord(position.x() + 1);
    for (const Span& span : run_->trace.spans()) {
        if (span.end() < early || span.start > late || span.layer >= document_.outline().size()) continue;
        const QRectF rect = rectOf(span);
        if (position.y() >= rect.top() && position.y() <= rect.bottom() &&
            (!found || span.seconds > found->seconds))
            found = span;
    }
    return found;
}

void TimelinePlot::clickAt(const QPoint& position) {
    const auto span = spanAt(position);
    if (span && span->layer != rootModule) document_.select({span->layer});
}

QString TimelinePlot::describeAt(const QPoint& position) const {
    const auto span = spanAt(position);
    if (!span) return {};
    return tr("%1\n%2: %3, at %4")
        .arg(toQt(document_.outline()[span->layer].path), toQt(span->kindName()), secondsText(span->seconds),
             secondsText(span->start))
        .trimmed();
}

std::string TimelinePlot::toCsv() const {
    return run_ ? spansAsCsv(document_.outline(), run_->trace) : spansAsCsv(document_.outline(), Trace());
}

}  // namespace layerlane::ui
