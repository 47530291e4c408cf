#pragma once

#include <QTableWidget>

#include "core/report/advice/advice.h"

namespace layerlane::ui {

/// Draws advice as tiles, with a row for each form of the model and a column for each context.
class AdviceGrid : public QTableWidget {
    Q_OBJECT

public:
    AdviceGrid();

    /// Every tile is then waiting for its cell.
    void layOut(const QStringList& rows, const std::vector<int64_t>& contexts);
    void fill(int row, int column, const AdviceCell& cell);
    /// Null until it is filled.
    const AdviceCell* cellAt(int row, int column) const;
    bool isFull() const { return std::ssize(cells_) == int64_t{rowCount()} * columnCount(); }

    QSize sizeHint() const override;

private:
    std::map<std::pair<int, int>, AdviceCell> cells_;
};

/// That of the lane which sets the pace.
QColor residenceColor(Residence residence, const QPalette& palette);

}  // namespace layerlane::ui
