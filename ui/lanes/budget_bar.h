#pragma once

#include <QWidget>

#include <optional>

#include "core/plan/cost/fit.h"

namespace layerlane::ui {

/// A lane's predicted weights, cache and working memory against its budget.
class BudgetBar : public QWidget {
    Q_OBJECT

public:
    explicit BudgetBar(Lane lane, QWidget* parent = nullptr);

    /// The bar is full at the budget, or on the disk lane at `modelBytes`. `before` is marked on it.
    void setUse(const LaneUse& use, int64_t modelBytes, std::optional<int64_t> before = {});

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    Lane lane_;
    LaneUse use_;
    int64_t limit_ = 0;
    std::optional<int64_t> before_;
};

}  // namespace layerlane::ui
