#pragma once

#include <QListWidget>

#include <set>
#include <vector>

#include "core/plan/cards.h"
#include "ui/lanes/card_delegate.h"
#include "ui/state/document.h"

namespace layerlane::ui {

/// The cards of one lane. Drops fall through to the lane.
class CardList : public QListWidget {
    Q_OBJECT

public:
    CardList(Document& document, Lane lane, QWidget* parent = nullptr);

    /// Keeps those of its own lane, the largest first.
    void setCards(std::vector<Card> cards);
    CardGeometry geometryOf(int row) const;

protected:
    void startDrag(Qt::DropActions actions) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    void rebuild();
    void addRow(const Card& card, CardFace::Fold fold);
    CardFace faceOf(int row) const;
    void setUnfolded(int row, bool unfolded);
    /// False if there is no control at that point.
    bool pressControl(const QPoint& point);
    void publishSelection();
    void followSelection();

    Document& document_;
    Lane lane_;
    std::vector<Card> cards_;
    /// The modules of the cards that show their members.
    std::set<ModuleId> unfolded_;
    /// By row.
    std::vector<ModuleIds> modules_;
    bool isPressingControl_ = false;
};

}  // namespace layerlane::ui
