#pragma once

#include <QElapsedTimer>
#include <QLabel>
#include <QProgressBar>
#include <QStatusBar>

#include "core/report/view/time_left.h"
#include "ui/state/workbench.h"

namespace layerlane::ui {

/// What the engine is doing, how far it has got, and how long the rest will take.
class StatusLine : public QStatusBar {
    Q_OBJECT

public:
    explicit StatusLine(const Workbench& workbench, QWidget* parent = nullptr);

    void say(const QString& text) { stage_->setText(text); }

private:
    void showProgress(const protocol::Working& work);

    QProgressBar* progress_;
    QLabel* stage_;
    QElapsedTimer clock_;
    TimeLeft timeLeft_;
};

}  // namespace layerlane::ui
