#pragma once

#include <QHBoxLayout>
#include <QLabel>
#include <QLineEdit>

#include "ui/state/workbench.h"

namespace layerlane::ui {

/// A strip across the window while the plan is served: what a client needs, and what has been answered.
class EndpointBar : public QWidget {
    Q_OBJECT

public:
    EndpointBar(const Workbench& workbench, QWidget* parent);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    /// Adds a label, a read-only field and the button that copies it.
    QLineEdit* addField(QHBoxLayout& row, const QString& label, const char* name, const QString& meaning);
    void showEndpoint(const protocol::Listening& endpoint);
    void showRequest(const protocol::Served& served);
    void refreshStatus();

    const Workbench& workbench_;
    QLineEdit* address_ = nullptr;
    QLineEdit* key_ = nullptr;
    QLabel* status_;
    /// Shown only for an engine on another computer.
    QWidget* tunnelLine_;
    QLineEdit* tunnel_ = nullptr;
    int64_t answered_ = 0;
    QString latest_;
};

}  // namespace layerlane::ui
