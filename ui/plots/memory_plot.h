#pragma once

#include "ui/plots/timeline_plot.h"

namespace layerlane::ui {

/// Each lane's memory over the whole run, against its budget.
class MemoryPlot : public Plot {
    Q_OBJECT

public:
    explicit MemoryPlot(QWidget* parent = nullptr);

    /// It may be null.
    void setRun(std::shared_ptr<const RunInTime> run);
    QString describeAt(const QPoint& position) const override;

protected:
    QCPRange extent() const override { return {0, trace().end()}; }
    double narrowest() const override { return 1e-4; }
    std::string toCsv() const override;
    void rebuild() override;

private:
    const Trace& trace() const;
    int64_t budgetOf(Lane lane) const;

    std::shared_ptr<const RunInTime> run_;
};

}  // namespace layerlane::ui
