#pragma once

#include <QHelpEvent>
#include <QIcon>
#include <QLabel>
#include <QPainter>
#include <QToolTip>

#include "ui/common/text.h"

// Text from models and users must never be taken for markup, so every label is made here.
namespace layerlane::ui {

inline QLabel* plainLabel(const QString& text = {}) {
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    return label;
}

inline QLabel* mutedLabel(const QString& text = {}) {
    QLabel* label = plainLabel(text);
    label->setForegroundRole(QPalette::PlaceholderText);
    return label;
}

inline QLabel* headingLabel(const QString& text, double scale = 1) {
    QLabel* label = plainLabel(text);
    QFont font = label->font();
    font.setBold(true);
    font.setPointSizeF(font.pointSizeF() * scale);
    label->setFont(font);
    return label;
}

inline QLabel* iconLabel(const QIcon& icon) {
    QLabel* label = plainLabel();
    label->setPixmap(icon.pixmap(QSize(1, 1) * label->fontMetrics().height(), label->devicePixelRatio()));
    return label;
}

/// One line that takes whatever room there is. Unless it has a tooltip of its own, that gives the whole text.
class ElidedLabel : public QLabel {
public:
    explicit ElidedLabel(QPalette::ColorRole role = QPalette::WindowText) {
        setTextFormat(Qt::PlainText);
        setForegroundRole(role);
        setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    }

    QSize sizeHint() const override { return {0, fontMetrics().height()}; }
    QSize minimumSizeHint() const override { return sizeHint(); }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        painter.drawText(rect(), Qt::AlignVCenter | Qt::TextSingleLine,
                         fontMetrics().elidedText(text(), Qt::ElideRight, width()));
    }

    bool event(QEvent* event) override {
        const auto* help = dynamic_cast<const QHelpEvent*>(event);
        if (help == nullptr || !toolTip().isEmpty() || text().isEmpty()) return QLabel::event(event);
        QToolTip::showText(help->globalPos(), plainToolTip(text()), this);
        return true;
    }
};

}  // namespace layerlane::ui
