#include "ui/lanes/missing_gpu_view.h"

#include <QPainter>
#include <QVBoxLayout>

#include "ui/common/icons.h"
#include "ui/common/labels.h"

namespace layerlane::ui {

MissingGpuView::MissingGpuView(QWidget* parent)
    : QWidget(parent), notice_(named(plainLabel(), "gpu-notice")) {
    setAccessibleName(tr("A GPU that cannot be used"));
    setMinimumWidth(fontMetrics().height() * 13);
    notice_->setWordWrap(true);
    notice_->setAlignment(Qt::AlignTop);
    notice_->setTextInteractionFlags(Qt::TextSelectableByMouse);

    auto* heading = new QHBoxLayout;
    heading->setSpacing(6);
    heading->addWidget(iconLabel(problemIcon(false)));
    heading->addWidget(headingLabel(tr("A GPU cannot be used")), 1);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(8, 9, 8, 6);
    layout->addLayout(heading);
    layout->addWidget(notice_, 1);
}

void MissingGpuView::showNotice(const QString& notice) {
    notice_->setText(notice);
    setVisible(!notice.isEmpty());
}

void MissingGpuView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(palette().color(QPalette::Mid), 1, Qt::DashLine));
    painter.drawRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 5, 5);
}

}  // namespace layerlane::ui
