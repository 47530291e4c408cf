#pragma once

#include <memory>
#include <optional>

#include "ui/plots/plot.h"
#include "ui/state/document.h"

namespace layerlane::ui {

/// A run as the plots over time last took it in, which stays put while they are paused.
struct RunInTime {
    Trace trace;
    Layout layout;
    Machine machine;
    std::vector<double> replannedAt;
};

/// A row for each device and queue, with what it did when. Clicking a span selects its layer.
class TimelinePlot : public Plot {
    Q_OBJECT

public:
    explicit TimelinePlot(Document& document, QWidget* parent = nullptr);

    /// Shows the last `seconds` of it. It may be null.
    void setRun(std::shared_ptr<const RunInTime> run, double seconds);
    QString describeAt(const QPoint& position) const override;

protected:
    QCPRange extent() const override;
    double narrowest() const override { return 1e-5; }
    void clickAt(const QPoint& position) override;
    std::string toCsv() const override;
    void rebuild() override;

private:
    class SpanLayer;

    QRectF rectOf(const Span& span) const;
    std::optional<Span> spanAt(const QPoint& position) const;
    void drawSpans(QCPPainter& painter) const;
    void drawSpan(QCPPainter& painter, const Span& span, const QRectF& rect) const;

    Document& document_;
    std::shared_ptr<const RunInTime> run_;
    std::vector<Span::Track> tracks_;
};

}  // namespace layerlane::ui
