#pragma once

#include "ui/plots/plot.h"
#include "ui/state/document.h"

namespace layerlane::ui {

/// The document's plans as points, by their loss and their predicted speed.
class TradeoffPlot : public Plot {
    Q_OBJECT

public:
    struct Point {
        std::string name;
        double loss = 0;
        double tokensPerSecond = 0;
        size_t planIndex = 0;
    };

    explicit TradeoffPlot(Document& document, QWidget* parent = nullptr);

    void refresh();
    /// Plans that do not fit are left out.
    const std::vector<Point>& points() const { return points_; }
    QString describeAt(const QPoint& position) const override;

protected:
    QCPRange extent() const override;
    double narrowest() const override { return extent().size() / 100; }
    void clickAt(const QPoint& position) override;
    std::string toCsv() const override;
    void rebuild() override;

private:
    const Point* pointAt(const QPoint& position) const;

    Document& document_;
    std::vector<Point> points_;
};

}  // namespace layerlane::ui
