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

    void refresh(const std::vector<Card>& cards);

protected:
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
    void endPreview();

    Document& document_;
    Lane lane_;
    QLabel* detail_;
    BudgetBar* bar_;
    QLabel* use_;
    /// Null on the disk lane.
    QLineEdit* budget_ = nullptr;
    CardList* cards_;
    CacheView* cache_;
    QLabel* preview_;
};

}  // namespace layerlane::ui
