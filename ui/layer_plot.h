#pragma once

#include <qcustomplot.h>

#include <vector>

#include "core/profile/layer_series.h"
#include "ui/document.h"

namespace layerlane::ui {

/// Stacked bars, one for each layer. Clicking a bar selects its layer.
class LayerPlot : public QCustomPlot {
    Q_OBJECT

public:
    enum class Unit : uint8_t { Seconds, Bytes };

    LayerPlot(Document& document, Unit unit, QWidget* parent = nullptr);

    /// `predicted` is marked on the bars, and may be empty.
    void setSeries(std::vector<LayerSeries> series, std::vector<double> predicted = {});
    const std::vector<LayerSeries>& series() const { return series_; }

protected:
    bool event(QEvent* event) override;

private:
    void applyPalette();
    void labelLayers();
    void markSelection();
    void selectLayerAt(const QMouseEvent* click);
    /// An index into the outline's layers.
    std::optional<size_t> layerAt(const QPoint& position) const;
    QString toolTipFor(size_t layer) const;

    Document& document_;
    Unit unit_;
    std::vector<LayerSeries> series_;
    std::vector<double> predicted_;
    QCPItemText* placeholder_;
    std::vector<QCPItemRect*> selectionMarks_;
};

}  // namespace layerlane::ui
