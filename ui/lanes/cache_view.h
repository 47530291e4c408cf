#pragma once

#include <QLabel>
#include <QToolButton>

#include "ui/state/document.h"

namespace layerlane::ui {

/// The card of the KV cache that a lane holds. It can be dragged between its GPU and the CPU.
class CacheView : public QWidget {
    Q_OBJECT

public:
    CacheView(Document& document, Lane lane);

    /// It hides itself if the lane holds no cache.
    void refresh();

protected:
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;
    void resizeEvent(QResizeEvent* /*event*/) override { showContext(); }
    void paintEvent(QPaintEvent* event) override;

private:
    QString nameOfType(CachePrecision precision) const;
    /// In as many words as there is room for.
    void showContext();
    void showMenu(const QPoint& screenPosition);

    Document& document_;
    Lane lane_;
    QLabel* context_;
    QLabel* size_;
    QToolButton* type_;
    QPoint pressedAt_;
};

}  // namespace layerlane::ui
