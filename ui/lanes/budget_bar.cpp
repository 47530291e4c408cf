#include "ui/lanes/budget_bar.h"

#include <QPainter>
#include <QPainterPath>

#include <algorithm>

#include "ui/common/text.h"
#include "ui/common/theme.h"

namespace layerlane::ui {

BudgetBar::BudgetBar(Lane lane, QWidget* parent) : QWidget(parent), lane_(lane) {
    setFixedHeight(fontMetrics().height() * 3 / 4);
}

void BudgetBar::setUse(const LaneUse& use, int64_t modelBytes, std::optional<int64_t> before) {
    before_ = before;
    use_ = use;
    limit_ = lane_.isDisk() ? modelBytes : use.budget;
    setToolTip(lane_.isDisk() ? tr("The share of the model that stays on disk")
                              : tr("Predicted peak\nWeights: %1\nKV cache: %2\nWorking memory: %3\nDrafts: "
                                   "%4\nExpert cache: %5\nBudget: %6")
                                    .arg(bytesText(use.weights), bytesText(use.cache),
                                         bytesText(use.working + use.reserve), bytesText(use.drafting),
                                         bytesText(use.experts), bytesText(use.budget)));
    setAccessibleName(toolTip());
    update();
}

void BudgetBar::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    QPainterPath outline;
    outline.addRoundedRect(rect(), 3, 3);
    painter.setClipPath(outline);
    painter.fillRect(rect(), shade(palette(), 0.1F));

    const double pixelsPerByte = width() / static_cast<double>(std::max({limit_, use_.total(), int64_t{1}}));
    double left = 0;
    for (const auto& [bytes, color] :
         {std::pair(use_.weights, laneColor(lane_)), std::pair(use_.cache, cacheColor()),
          std::pair(use_.working + use_.reserve, workingColor()),
          std::pair(use_.forSpeedups(), speedupColor(lane_, palette()))}) {
        const double length = static_cast<double>(bytes) * pixelsPerByte;
        painter.fillRect(QRectF(left, 0, length, height()), color);
        left += length;
    }
    if (use_.total() > limit_) {
        const QRectF excess(QPointF(static_cast<double>(limit_) * pixelsPerByte, 0),
                            QPointF(width(), height()));
        painter.fillRect(excess, problemColor());
        painter.fillRect(excess, QBrush(palette().color(QPalette::Base), Qt::BDiagPattern));
    }
    if (before_)
        painter.fillRect(QRectF(static_cast<double>(*before_) * pixelsPerByte - 1, 0, 2, height()),
                         palette().text());
}

}  // namespace layerlane::ui
