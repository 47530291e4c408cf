#pragma once

#include <QListView>
#include <QStyledItemDelegate>

#include "core/plan/machine/lane.h"

namespace layerlane::ui {

/// What a card shows.
struct CardFace {
    enum class Fold : uint8_t { None, Folded, Unfolded, Member };

    QString title;
    /// For where the title does not fit.
    QString shortTitle;
    QString size;
    QString precision;
    /// Empty where there is no choice.
    QString runsOn;
    bool pinned = false;
    Fold fold = Fold::None;
    /// Its bytes, as a share of the model's.
    double share = 0;
};

/// Where a card's parts lie. It takes a second line where one is too short for its title.
struct CardGeometry {
    CardGeometry(const CardFace& face, const QRect& rect, const QFontMetrics& metrics);

    QRect frame;
    QRect fold;
    QRect title;
    QRect size;
    QRect runsOn;
    QRect precision;
    QRect pin;
    int leastHeight = 0;
};

class CardDelegate final : public QStyledItemDelegate {
public:
    static constexpr int faceRole = Qt::UserRole;

    CardDelegate(Lane lane, QListView* list) : QStyledItemDelegate(list), lane_(lane), list_(list) {}

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;
    void paint(QPainter* painter, const QStyleOptionViewItem& option,
               const QModelIndex& index) const override;

private:
    Lane lane_;
    QListView* list_;
};

}  // namespace layerlane::ui

Q_DECLARE_METATYPE(layerlane::ui::CardFace)
