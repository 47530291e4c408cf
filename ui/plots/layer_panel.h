#pragma once

#include <QComboBox>

#include "ui/plots/plot_panel.h"

namespace layerlane::ui {

class ExpertPlot;
class LayerPlot;

/// Latency and memory by module: measured, or predicted for a plan that has not been run.
class LayerPanel : public PlotPanel {
    Q_OBJECT

public:
    explicit LayerPanel(Document& document, QWidget* parent = nullptr);

protected:
    void refresh() override;

private:
    struct Figures;

    QComboBox* addChoice(const char* name, const QString& meaning, const QStringList& items);
    /// A measurement counts if it is of the plan as it stands, or `evenIfEarlier`.
    Figures figuresOf(size_t planIndex, const ModuleIds& bars, bool evenIfEarlier) const;

    QComboBox* phase_;
    QComboBox* depth_;
    QComboBox* memoryParts_;
    LayerPlot* latency_;
    LayerPlot* memory_;
    /// Null unless the model has experts.
    ExpertPlot* experts_ = nullptr;
};

}  // namespace layerlane::ui
