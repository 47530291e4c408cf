#include "ui/banner.h"

#include <QHBoxLayout>

#include <algorithm>
#include <array>
#include <utility>

#include "ui/text.h"
#include "ui/theme.h"

namespace layerlane::ui {

Banner::Banner(QWidget* parent) : QFrame(parent), label_(plainLabel()), remedyButton_(new QPushButton) {
    setAutoFillBackground(true);
    label_->setWordWrap(true);
    label_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    label_->setTextInteractionFlags(Qt::TextSelectableByMouse);
    remedyButton_->setObjectName("remedy");
    auto* close = new QPushButton(tr("Dismiss"));
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(12, 6, 8, 6);
    layout->addWidget(label_, 1);
    layout->addWidget(remedyButton_);
    layout->addWidget(close);

    connect(close, &QPushButton::clicked, this, &Banner::dismiss);
    connect(remedyButton_, &QPushButton::clicked, this, [this] {
        const std::function<void()> remedy = remedy_;
        dismiss();
        remedy();
    });
    dismiss();
}

void Banner::post(Tone tone, const QString& text) {
    constexpr qsizetype mostMessages = 3;
    messages_.removeAll(text);
    if (messages_.size() == mostMessages) messages_.removeFirst();
    messages_ << text;
    label_->setText(this->text());

    tone_ = std::max(tone_, tone);
    const std::array tints{laneColor(Lane::gpu(0)), laneColor(Lane::disk()), problemColor()};
    QPalette colors = palette();
    colors.setColor(QPalette::Window,
                    blend(colors.color(QPalette::Base), tints.at(static_cast<size_t>(tone_)), 0.22F));
    setPalette(colors);
    show();
}

void Banner::offer(const QString& label, std::function<void()> remedy) {
    remedy_ = std::move(remedy);
    remedyButton_->setText(label);
    remedyButton_->show();
}

void Banner::dismiss() {
    messages_.clear();
    tone_ = Tone::Good;
    remedy_ = {};
    remedyButton_->hide();
    hide();
}

}  // namespace layerlane::ui
