#include "ui/endpoint_bar.h"

#include <QApplication>
#include <QClipboard>
#include <QUrl>

#include "core/report/protocol/ssh.h"
#include "core/report/view/turns.h"
#include "ui/common/buttons.h"
#include "ui/common/icons.h"
#include "ui/common/labels.h"
#include "ui/common/theme.h"

namespace layerlane::ui {
namespace {

void showWhole(QLineEdit& field, const QString& text) {
    const QFontMetrics metrics = field.fontMetrics();
    field.setText(text);
    field.setCursorPosition(0);
    field.setFixedWidth(std::min(metrics.horizontalAdvance(text) + metrics.height(), 30 * metrics.height()));
}

}  // namespace

EndpointBar::EndpointBar(const Workbench& workbench, QWidget* parent)
    : QWidget(parent),
      workbench_(workbench),
      status_(named(new ElidedLabel, "endpoint-status")),
      tunnelLine_(new QWidget) {
    auto* first = new QHBoxLayout;
    address_ = addField(*first, tr("Serving at"), "endpoint-address", tr("the address"));
    key_ = addField(*first, tr("with the key"), "endpoint-key", tr("the key"));
    first->addWidget(status_, 1);
    auto* second = new QHBoxLayout(tunnelLine_);
    second->setContentsMargins({});
    tunnel_ = addField(*second, tr("That address is on the other computer. To reach it from this one, run"),
                       "endpoint-tunnel", tr("the command"));
    second->addStretch();
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(12, 3, 8, 3);
    layout->setSpacing(4);
    layout->addLayout(first);
    layout->addWidget(tunnelLine_);
    hide();

    connect(&workbench, &Workbench::listening, this, &EndpointBar::showEndpoint);
    connect(&workbench, &Workbench::served, this, &EndpointBar::showRequest);
    connect(&workbench, &Workbench::busyChanged, this, &QWidget::hide);
    connect(&workbench, &Workbench::documentReplaced, this, [this] {
        connect(workbench_.document(), &Document::planChanged, this, &EndpointBar::refreshStatus);
    });
}

QLineEdit* EndpointBar::addField(QHBoxLayout& row, const QString& label, const char* name,
                                 const QString& meaning) {
    auto* field = named(new QLineEdit, name);
    field->setReadOnly(true);
    field->setAccessibleName(meaning);
    QToolButton* copy = makeIconButton("", copyIcon(), tr("Copy %1").arg(meaning));
    copy->setObjectName("copy-" + field->objectName());
    connect(copy, &QToolButton::clicked, field,
            [field] { QApplication::clipboard()->setText(field->text()); });
    row.addWidget(plainLabel(label));
    row.addWidget(field);
    row.addWidget(copy);
    row.addSpacing(6);
    return field;
}

void EndpointBar::showEndpoint(const protocol::Listening& endpoint) {
    showWhole(*address_, toQt(endpoint.url));
    showWhole(*key_, toQt(endpoint.key));
    const std::string host = workbench_.host().toStdString();
    tunnelLine_->setVisible(!host.empty());
    if (!host.empty())
        showWhole(*tunnel_,
                  toQt(protocol::RemoteEngine{host}.forwardingCommand(QUrl(address_->text()).port())));
    answered_ = 0;
    latest_.clear();
    refreshStatus();
    show();
}

void EndpointBar::showRequest(const protocol::Served& served) {
    answered_ += served.result ? 1 : 0;
    latest_ = served.result ? toQt(describeFigures(figuresOf(*served.result))) : toQt(served.problem);
    refreshStatus();
}

void EndpointBar::refreshStatus() {
    if (!workbench_.isServing()) return;
    if (!workbench_.servesAsPlanned()) {
        status_->setText(tr("Switch Serve off and on for the new context, chunk or fusing to count"));
    } else {
        status_->setText(latest_.isEmpty() ? tr("No requests yet")
                                           : tr("%L1 answered. Last: %2").arg(answered_).arg(latest_));
    }
}

void EndpointBar::paintEvent(QPaintEvent* /*event*/) {
    QPainter(this).fillRect(rect(), blend(palette().color(QPalette::Base), laneColor(Lane::gpu(0)), 0.2F));
}

}  // namespace layerlane::ui
