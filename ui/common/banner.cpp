#include "ui/common/banner.h"

#include <QPainter>

#include <algorithm>
#include <array>

#include "ui/common/icons.h"
#include "ui/common/labels.h"
#include "ui/common/theme.h"

namespace layerlane::ui {

Banner::Banner(QWidget* parent)
    : QWidget(parent), icon_(plainLabel()), label_(plainLabel()), offers_(new QHBoxLayout) {
    label_->setWordWrap(true);
    label_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    label_->setTextInteractionFlags(Qt::TextSelectableByMouse);
    auto* close = new QPushButton(tr("Dismiss"));
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(12, 6, 8, 6);
    layout->addWidget(icon_);
    layout->addWidget(label_, 1);
    layout->addLayout(offers_);
    layout->addWidget(close);
    connect(close, &QPushButton::clicked, this, &Banner::dismiss);
    dismiss();
}

void Banner::post(Tone tone, const QString& text) {
    constexpr qsizetype mostMessages = 3;
    messages_.removeAll(text);
    if (messages_.size() == mostMessages) messages_.removeFirst();
    messages_ << text;
    label_->setText(this->text());
    tone_ = std::max(tone_, tone);
    icon_->setPixmap(
        problemIcon(tone_ == Tone::Problem).pixmap(QSize(1, 1) * fontMetrics().height(), devicePixelRatio()));
    icon_->setVisible(tone_ != Tone::Good);
    show();
    update();
}

void Banner::offer(const QString& label, const std::function<void()>& action) {
    auto* button = new QPushButton(label);
    offers_->addWidget(button);
    // Queued, since dismissing deletes the button, and the action may run a dialog.
    connect(button, &QPushButton::clicked, this, [this, action] {
        dismiss();
        QMetaObject::invokeMethod(this, action, Qt::QueuedConnection);
    });
}

void Banner::dismiss() {
    messages_.clear();
    tone_ = Tone::Good;
    while (const std::unique_ptr<QLayoutItem> item{offers_->takeAt(0)}) {
        item->widget()->hide();
        item->widget()->deleteLater();
    }
    hide();
}

void Banner::paintEvent(QPaintEvent* /*event*/) {
    const std::array tints{laneColor(Lane::gpu(0)), laneColor(Lane::disk()), problemColor()};
    QPainter(this).fillRect(
        rect(), blend(palette().color(QPalette::Base), tints.at(static_cast<size_t>(tone_)), 0.2F));
}

}  // namespace layerlane::ui
