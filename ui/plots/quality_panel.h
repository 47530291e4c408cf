#pragma once

#include <QComboBox>
#include <QPushButton>

#include "ui/plots/plot_panel.h"
#include "ui/state/background_work.h"
#include "ui/state/workbench.h"

namespace layerlane::ui {

class LayerPlot;

/// What each layer loses by the precision that it is stored in, and the mix that loses least.
class QualityPanel : public PlotPanel {
    Q_OBJECT

public:
    QualityPanel(Workbench& workbench, Document& document, QWidget* parent = nullptr);

signals:
    void mixChosen(const QString& description, bool fitsInMemory);

protected:
    void refresh() override;

private:
    void enableButtons();
    void chooseMix();

    Workbench& workbench_;
    QPushButton* measure_;
    QComboBox* precision_;
    QPushButton* mix_;
    LayerPlot* plot_;
    bool isMixing_ = false;
    BackgroundWork work_;
};

}  // namespace layerlane::ui
