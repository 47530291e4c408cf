#include "ui/layer_plot.h"

#include <QToolTip>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ui/text.h"
#include "ui/theme.h"

namespace layerlane::ui {
namespace {

QString inUnit(double value, LayerPlot::Unit unit) {
    return unit == LayerPlot::Unit::Seconds ? toQt(formatSeconds(value)) : bytesText(std::llround(value));
}

/// Round numbers in the unit that the labels use, which for bytes is binary.
class UnitTicker final : public QCPAxisTicker {
public:
    explicit UnitTicker(LayerPlot::Unit unit) : unit_(unit) {}

protected:
    double getTickStep(const QCPRange& range) override {
        const double scale =
            unit_ == LayerPlot::Unit::Bytes
                ? std::pow(1024, std::floor(std::log(std::max(range.upper, 1.0)) / std::log(1024)))
                : 1;
        return QCPAxisTicker::getTickStep(range * (1 / scale)) * scale;
    }

    QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/,
                         int /*precision*/) override {
        static const QRegularExpression trailingZeros(R"((\.0+|(?<=\.\d)0)(?= ))");
        return tick == 0 ? QStringLiteral("0") : inUnit(tick, unit_).remove(trailingZeros);
    }

private:
    LayerPlot::Unit unit_;
};

}  // namespace

LayerPlot::LayerPlot(Document& document, Unit unit, QWidget* parent)
    : QCustomPlot(parent), document_(document), unit_(unit), placeholder_(new QCPItemText(this)) {
    setMinimumSize(fontMetrics().height() * 14, fontMetrics().height() * 9);
    QFont small = font();
    small.setPointSizeF(small.pointSizeF() * 0.9);
    for (QCPAxis* axis : {xAxis, yAxis}) {
        axis->setTickLabelFont(small);
        axis->setSubTicks(false);
        axis->setTickLength(0);
    }
    xAxis->grid()->setVisible(false);
    xAxis->setTickLabelRotation(-50);
    xAxis->setRange(-0.7, static_cast<double>(document.outline().layers().size()) - 0.3);
    yAxis->setTicker(QSharedPointer<UnitTicker>::create(unit));
    yAxis->setBasePen(Qt::NoPen);

    legend->setFont(small);
    legend->setBorderPen(Qt::NoPen);
    legend->setBrush(Qt::NoBrush);
    legend->setIconSize(10, 10);
    legend->setIconTextPadding(4);
    legend->setMargins({});
    legend->setRowSpacing(0);
    legend->setFillOrder(QCPLegend::foColumnsFirst);
    legend->setWrap(4);
    legend->setVisible(true);
    auto* legendRow = new QCPLayoutGrid;
    plotLayout()->insertRow(0);
    plotLayout()->addElement(0, 0, legendRow);
    plotLayout()->setRowStretchFactor(0, 0.001);
    plotLayout()->setRowSpacing(0);
    legendRow->addElement(0, 0, legend);
    // A legend without entries is no wider than its margins, and would narrow the whole plot to that.
    legendRow->addElement(0, 1, new QCPLayoutElement(this));
    legendRow->setColumnStretchFactor(0, 0.001);
    legendRow->setMargins({10, 2, 10, 0});

    placeholder_->position->setType(QCPItemPosition::ptAxisRectRatio);
    placeholder_->position->setCoords(0.5, 0.5);
    placeholder_->setFont(font());
    placeholder_->setText(tr("Press Run to measure"));

    connect(this, &QCustomPlot::mousePress, this, &LayerPlot::selectLayerAt);
    connect(&document, &Document::selectionChanged, this, &LayerPlot::markSelection);
    applyPalette();
    setSeries({});
}

void LayerPlot::applyPalette() {
    const QColor base = palette().color(QPalette::Base);
    const QColor text = palette().color(QPalette::Text);
    setBackground(base);
    xAxis->setBasePen(mutedText(palette()));
    xAxis->setTickLabelColor(text);
    yAxis->setTickLabelColor(text);
    yAxis->grid()->setPen(blend(base, text, 0.1F));
    yAxis->grid()->setZeroLinePen(Qt::NoPen);
    legend->setTextColor(text);
    placeholder_->setColor(mutedText(palette()));
}

void LayerPlot::setSeries(std::vector<LayerSeries> series, std::vector<double> predicted) {
    series_ = std::move(series);
    predicted_ = std::move(predicted);
    QVector<double> positions(std::ssize(document_.outline().layers()));
    std::iota(positions.begin(), positions.end(), 0);
    QVector<double> totals(positions.size());

    clearPlottables();
    QCPBars* below = nullptr;
    for (const LayerSeries& part : series_) {
        auto* bars = new QCPBars(xAxis, yAxis);
        bars->setName(toQt(part.name()));
        bars->setPen(Qt::NoPen);
        bars->setBrush(seriesColor(part));
        bars->setStackingGap(0);
        bars->setData(positions, QVector<double>(part.values.begin(), part.values.end()), true);
        bars->moveAbove(std::exchange(below, bars));
        std::ranges::transform(part.values, totals, totals.begin(), std::plus());
    }
    if (!predicted_.empty()) {
        QCPGraph* marks = addGraph();
        marks->setName(tr("Predicted"));
        marks->setLineStyle(QCPGraph::lsNone);
        marks->setScatterStyle({QCPScatterStyle::ssDiamond, palette().color(QPalette::Text),
                                palette().color(QPalette::Base), 6});
        marks->setData(positions, QVector<double>(predicted_.begin(), predicted_.end()), true);
        std::ranges::transform(predicted_, totals, totals.begin(),
                               [](double a, double b) { return std::max(a, b); });
    }
    // Rescaled only when the bars outgrow the axis or shrink well within it, so that it holds still in a run.
    const double tallest = series_.empty() ? 1 : *std::ranges::max_element(totals);
    if (tallest > yAxis->range().upper || tallest < 0.7 * yAxis->range().upper)
        yAxis->setRange(0, 1.1 * tallest);
    yAxis->setTicks(!series_.empty());
    yAxis->setTickLabels(!series_.empty());
    placeholder_->setVisible(series_.empty());
    replot(rpQueuedReplot);
}

void LayerPlot::labelLayers() {
    const Outline& outline = document_.outline();
    const ModuleIds& layers = outline.layers();
    const double pixelsEach = std::max(0.8 * width(), 1.0) / static_cast<double>(layers.size());
    const auto stride = static_cast<size_t>(std::ceil(fontMetrics().height() / pixelsEach));
    const auto ticker = QSharedPointer<QCPAxisTickerText>::create();
    // Counted from the end, so that the head always has its label.
    for (size_t i = (layers.size() - 1) % stride; i < layers.size(); i += stride) {
        ticker->addTick(static_cast<double>(i), toQt(outline.shortName(layers[i])));
    }
    xAxis->setTicker(ticker);
}

void LayerPlot::markSelection() {
    for (QCPItemRect* mark : std::exchange(selectionMarks_, {})) removeItem(mark);
    const Outline& outline = document_.outline();
    for (size_t i = 0; i < outline.layers().size(); ++i) {
        const ModuleId layer = outline.layers()[i];
        const auto first = std::ranges::lower_bound(document_.selection(), layer);
        if (first == document_.selection().end() || *first >= outline[layer].end) continue;
        QCPItemRect* mark = selectionMarks_.emplace_back(new QCPItemRect(this));
        mark->setLayer("grid");
        mark->setPen(QPen(mutedText(palette()), 1, Qt::DashLine));
        mark->topLeft->setTypeY(QCPItemPosition::ptAxisRectRatio);
        mark->bottomRight->setTypeY(QCPItemPosition::ptAxisRectRatio);
        mark->topLeft->setCoords(static_cast<double>(i) - 0.5, 0);
        mark->bottomRight->setCoords(static_cast<double>(i) + 0.5, 1);
    }
    replot(rpQueuedReplot);
}

std::optional<size_t> LayerPlot::layerAt(const QPoint& position) const {
    const long layer = std::lround(xAxis->pixelToCoord(position.x()));
    const bool inside = layer >= 0 && layer < std::ssize(document_.outline().layers());
    return inside ? std::optional(static_cast<size_t>(layer)) : std::nullopt;
}

void LayerPlot::selectLayerAt(const QMouseEvent* click) {
    if (const auto layer = layerAt(click->pos())) document_.select({document_.outline().layers()[*layer]});
}

QString LayerPlot::toolTipFor(size_t layer) const {
    QStringList lines{toQt(document_.outline()[document_.outline().layers()[layer]].path)};
    for (const LayerSeries& part : series_) {
        if (part.values[layer] > 0)
            lines << tr("%1: %2").arg(toQt(part.name()), inUnit(part.values[layer], unit_));
    }
    if (!predicted_.empty()) lines << tr("Predicted: %1").arg(inUnit(predicted_[layer], unit_));
    return plainToolTip(lines.join('\n'));
}

bool LayerPlot::event(QEvent* event) {
    if (event->type() == QEvent::Resize) labelLayers();
    if (event->type() == QEvent::PaletteChange) {
        applyPalette();
        markSelection();
    }
    if (const auto* help = dynamic_cast<const QHelpEvent*>(event)) {
        const auto layer = layerAt(help->pos());
        QToolTip::showText(help->globalPos(), layer ? toolTipFor(*layer) : QString(), this);
        return true;
    }
    return QCustomPlot::event(event);
}

}  // namespace layerlane::ui
