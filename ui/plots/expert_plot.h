#pragma once

#include "ui/plots/plot.h"
#include "ui/state/document.h"

namespace layerlane::ui {

/// A heat map of how often the latest run chose each expert: a column for each layer, in the colour of each
/// expert's lane, or in that of hits as far as a cache served it.
class ExpertPlot : public Plot {
    Q_OBJECT

public:
    explicit ExpertPlot(Document& document, QWidget* parent = nullptr);

    void refresh();
    QString describeAt(const QPoint& position) const override;

protected:
    QCPRange extent() const override {
        return {-0.5, static_cast<double>(document_.outline().mixtures().size()) - 0.5};
    }
    double narrowest() const override { return 1; }
    void clickAt(const QPoint& position) override;
    std::string toCsv() const override;
    void rebuild() override;

private:
    std::optional<ModuleId> expertAt(const QPoint& position) const;
    QImage drawCells() const;

    Document& document_;
    QCPItemPixmap* cells_;
    /// As of the last refresh, so that the plot can be held still.
    Routing routing_;
    bool showsHits_ = false;
};

}  // namespace layerlane::ui
