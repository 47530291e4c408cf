#pragma once

#include <QComboBox>
#include <QLabel>
#include <QWidget>

#include "ui/document.h"

namespace layerlane::ui {

class LayerPlot;

/// The latency and memory plots, following the run as it goes.
class PlotRow : public QWidget {
    Q_OBJECT

public:
    explicit PlotRow(Document& document, QWidget* parent = nullptr);

private:
    void refresh();

    const Document& document_;
    QComboBox* phase_;
    QComboBox* memoryParts_;
    LayerPlot* latency_;
    LayerPlot* memory_;
    QLabel* latencyNote_;
    QLabel* memoryNote_;
};

}  // namespace layerlane::ui
