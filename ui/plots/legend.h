#pragma once

#include <qcustomplot.h>

#include <vector>

namespace layerlane::ui {

/// A plot's key, in as many rows as its width calls for. QCustomPlot's own has a fixed number of columns.
class Legend : public QCPLayoutElement {
public:
    struct Entry {
        enum class Mark : uint8_t { Box, Line, DashedLine, Diamond };

        QString text;
        QColor color;
        Mark mark = Mark::Box;
    };

    using QCPLayoutElement::QCPLayoutElement;

    void setEntries(std::vector<Entry> entries) { entries_ = std::move(entries); }
    const std::vector<Entry>& entries() const { return entries_; }

    QSize minimumOuterSizeHint() const override;
    QSize maximumOuterSizeHint() const override { return {QWIDGETSIZE_MAX, minimumOuterSizeHint().height()}; }

protected:
    void draw(QCPPainter* painter) override;

private:
    /// For each entry, from the legend's corner.
    std::vector<QRect> arrange() const;

    std::vector<Entry> entries_;
};

}  // namespace layerlane::ui
