#pragma once

#include <QListWidget>

#include <vector>

#include "core/plan/cards.h"
#include "ui/document.h"

namespace layerlane::ui {

/// The cards of one lane. Drops fall through to the lane.
class CardList : public QListWidget {
    Q_OBJECT

public:
    CardList(Document& document, Lane lane, QWidget* parent = nullptr);

    /// Keeps those of its own lane.
    void setCards(std::vector<Card> cards);

protected:
    void startDrag(Qt::DropActions actions) override;
    void mousePressEvent(QMouseEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    void publishSelection();
    void followSelection();

    Document& document_;
    Lane lane_;
    std::vector<Card> cards_;
};

}  // namespace layerlane::ui
