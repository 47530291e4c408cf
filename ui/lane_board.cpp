#include "ui/lane_board.h"

#include <QScrollArea>

#include "ui/text.h"
#include "ui/theme.h"
#include "ui/throttle.h"

namespace layerlane::ui {

LaneBoard::LaneBoard(Document& document, QWidget* parent)
    : QWidget(parent),
      document_(document),
      row_(new QHBoxLayout),
      fits_(headingLabel({})),
      summary_(plainLabel()) {
    auto* lanes = new QWidget;
    lanes->setLayout(row_);
    row_->setContentsMargins({});
    auto* scroll = new QScrollArea;
    scroll->setFrameShape(QFrame::NoFrame);
    scroll->setWidgetResizable(true);
    scroll->setWidget(lanes);

    summary_->setObjectName("plan-summary");
    summary_->setWordWrap(true);
    auto* line = new QHBoxLayout;
    line->setContentsMargins(4, 0, 4, 0);
    line->addWidget(fits_, 0, Qt::AlignTop);
    line->addWidget(summary_, 1);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(scroll, 1);
    layout->addLayout(line);

    connect(&document, &Document::planChanged, this, &LaneBoard::refreshLanes);
    refreshOnMeasurement(document, this, [this] { refreshSummary(); });
    refreshLanes();
}

void LaneBoard::refreshLanes() {
    const auto& lanes = document_.fit().lanes();
    std::erase_if(views_, [&](const auto& entry) {
        if (lanes.contains(entry.first)) return false;
        // Later, because a drag from this very lane may be what emptied it.
        row_->removeWidget(entry.second);
        entry.second->hide();
        entry.second->deleteLater();
        return true;
    });
    const std::vector<Card> cards = cardsOf(document_.layout());
    int position = 0;
    for (const auto& [lane, use] : lanes) {
        LaneView*& view = views_[lane];
        if (view == nullptr) {
            view = new LaneView(document_, lane);
            row_->insertWidget(position, view, 1);
        }
        view->refresh(cards);
        ++position;
    }
    longestContext_ = longestContext(document_.layout(), document_.machine(), document_.project().workload,
                                     document_.model().positionLimit);
    refreshSummary();
}

void LaneBoard::refreshSummary() {
    const Fit& fit = document_.fit();
    fits_->setText(fit.fits() ? tr("Fits") : tr("Does not fit"));
    QPalette colors = palette();
    if (!fit.fits()) colors.setColor(QPalette::WindowText, problemColor());
    fits_->setPalette(colors);

    const Prediction& prediction = document_.prediction();
    QStringList parts;
    if (!fit.fits()) parts << toQt(fit.describeShortfall());
    if (longestContext_ > 0) parts << tr("room for %1 tokens").arg(longestContext_);
    if (fit.fits()) {
        parts << tr("predicted: %1 per token, limited by %2")
                     .arg(toQt(formatSeconds(prediction.token.seconds())),
                          toQt(prediction.token.limit.describe()));
    }
    if (const Measurement* measurement = document_.measurement(); measurement != nullptr) {
        if (const auto& result = measurement->result) {
            parts << (document_.isMeasurementCurrent() ? tr("%1: %2") : tr("%1 with an earlier plan: %2"))
                         .arg(result->kindOfFigures(), toQt(result->describe()));
        }
    }
    summary_->setToolTip(plainToolTip(
        tr("Predicted %1:\n%2")
            .arg(toQt(prediction.describeBasis()), toQt(prediction.describe()).replace("; ", ";\n"))));
    summary_->setText("·  " + parts.join("  ·  "));
}

}  // namespace layerlane::ui
