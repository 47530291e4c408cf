#pragma once

#include <QLabel>
#include <QWidget>

#include "ui/budget_bar.h"
#include "ui/card_list.h"
#include "ui/document.h"

namespace layerlane::ui {

/// One lane: its budget and its cards. Modules are dropped anywhere on it.
class LaneView : public QWidget {
    Q_OBJECT

public:
    LaneView(Document& document, Lane lane, QWidget* parent = nullptr);

    Lane lane() const { return lane_; }
    void refresh(const std::vector<Card>& cards);

protected:
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dragLeaveEvent(QDragLeaveEvent* event) override;
    void dropEvent(QDropEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    QWidget* makeMenuButton();
    QString describeUse(const LaneUse& use) const;
    void setDropTarget(bool targeted);

    Document& document_;
    Lane lane_;
    QLabel* detail_;
    BudgetBar* bar_;
    QLabel* use_;
    CardList* cards_;
    bool isDropTarget_ = false;
};

}  // namespace layerlane::ui
