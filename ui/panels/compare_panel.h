#pragma once

#include <QLabel>
#include <QPushButton>
#include <QTreeWidget>

#include "core/report/view/comparison.h"
#include "ui/state/document.h"

namespace layerlane::ui {

class TradeoffPlot;

/// The project's plans side by side, and what moves between one of them and the active one.
class ComparePanel : public QWidget {
    Q_OBJECT

public:
    explicit ComparePanel(Document& document, QWidget* parent = nullptr);

private:
    QLayout* makeButtons();
    void refreshPlans();
    void describePlan(QTreeWidgetItem& row, size_t index) const;
    void refreshMoves();
    /// The selected row's, or else the active one.
    size_t chosenPlan() const;

    Document& document_;
    QTreeWidget* plans_;
    QLabel* movesTitle_;
    QTreeWidget* moves_;
    TradeoffPlot* tradeoff_;
    std::vector<Move> shownMoves_;
    QPushButton* use_ = nullptr;
    QPushButton* delete_ = nullptr;
};

}  // namespace layerlane::ui
