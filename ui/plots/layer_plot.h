#pragma once

#include <vector>

#include "core/report/view/plot_tables.h"
#include "ui/plots/plot.h"
#include "ui/state/document.h"

namespace layerlane::ui {

/// Stacked bars, one for each module of a depth. Clicking a bar selects its module.
class LayerPlot : public Plot {
    Q_OBJECT

public:
    struct Content {
        ModuleIds bars;
        std::vector<LayerSeries> series;
        /// Marked on the bars; it may be empty.
        std::vector<double> predicted;
        /// By their place in the project.
        std::map<size_t, Overlay> otherPlans;
        /// Whether the bars themselves are a prediction, which is drawn paler.
        bool isPrediction = false;
        /// Said where there are no series.
        QString whyEmpty;
    };

    LayerPlot(Document& document, const QString& title, Unit unit, QWidget* parent = nullptr);

    void setContent(Content content);
    const Content& content() const { return content_; }
    QString describeAt(const QPoint& position) const override;

protected:
    QCPRange extent() const override { return {-0.6, static_cast<double>(content_.bars.size()) - 0.4}; }
    double narrowest() const override { return 3; }
    void clickAt(const QPoint& position) override;
    std::string toCsv() const override;
    void rebuild() override;

private:
    /// Those of `values` that are drawn.
    QVector<double> thinned(const std::vector<double>& values) const;
    void addBars(std::vector<Legend::Entry>& key);
    void addOverlays(std::vector<Legend::Entry>& key);
    void labelBars();
    void markSelection();
    std::optional<size_t> barAt(const QPoint& position) const;

    Document& document_;
    Unit unit_;
    Content content_;
    std::vector<double> totals_;
    /// Where bars would be thinner than a few pixels, the tallest of each `stride_` stands for them.
    size_t stride_ = 1;
    std::vector<size_t> drawn_;
    QVector<double> positions_;
    double tallest_ = 0;
};

}  // namespace layerlane::ui
