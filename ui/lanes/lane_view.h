#pragma once

#include <QLineEdit>
#include <QWidget>

#include "ui/common/labels.h"
#include "ui/lanes/budget_bar.h"
#include "ui/lanes/cache_view.h"
#include "ui/lanes/card_list.h"
#include "ui/state/document.h"

namespace layerlane::ui {

/// One lane: its budget and its cards. Modules and caches are dropped anywhere on it.
class LaneView : public QWidget {
    Q_OBJECT

public:
    LaneView(Document& document, Lane lane, QWidget* parent = nullptr);

    /// Of a lane that shows its cards.
    static int leastWidth(const QFontMetrics& metrics) { return metrics.height() * 15; }

    void refresh(const std::vector<Card>& cards);
    /// Makes it a strip of that width, which shows only how full it is, and still takes drops. 0 widens it.
    void setNarrow(int pixels);
    bool isNarrow() const { return contents_->isHidden(); }

signals:
    /// The strip was clicked.
    void widthWanted();

protected:
    void mouseReleaseEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void dragMoveEvent(QDragMoveEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dragLeaveEvent(QDragLeaveEvent* event) override;
    void dropEvent(QDropEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    QWidget* makeReadsButton();
    QWidget* makeBudgetField();
    void acceptBudget();
    void showUse(const Situation& situation, std::optional<int64_t> before = {});
    /// Shows what would come of that plan.
    void showPreview(const Plan& plan);
    void showOverCards(const QString& text);
    /// Keeps it away from the pointer, under which the dragged label hangs.
    void placePreview();
    void endPreview();
    void paintStrip(QPainter& painter) const;

    Document& document_;
    Lane lane_;
    QWidget* contents_;
    QLabel* detail_;
    BudgetBar* bar_;
    QLabel* use_;
    /// Null on the disk lane.
    QLineEdit* budget_ = nullptr;
    CardList* cards_;
    CacheView* cache_;
    QLabel* preview_;
    int pointerHeight_ = 0;
};

}  // namespace layerlane::ui
