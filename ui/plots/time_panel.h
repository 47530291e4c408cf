#pragma once

#include <memory>

#include "ui/plots/plot_panel.h"
#include "ui/state/workbench.h"

namespace layerlane::ui {

class MemoryPlot;
class TimelinePlot;
struct RunInTime;

/// The timeline, and memory over time. Zooming either pauses both.
class TimePanel : public PlotPanel {
    Q_OBJECT

public:
    TimePanel(const Workbench& workbench, Document& document, QWidget* parent = nullptr);

protected:
    void refresh() override;

private:
    TimelinePlot* timeline_;
    MemoryPlot* memory_;
    QAction* exportTrace_;
    std::shared_ptr<const RunInTime> run_;
};

}  // namespace layerlane::ui
