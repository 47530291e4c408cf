#pragma once

#include <QLabel>
#include <QProgressBar>
#include <QStatusBar>

#include "ui/state/progress_words.h"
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
    void awaitRequests();

    QProgressBar* progress_;
    QLabel* stage_;
    ProgressWords words_;
};

}  // namespace layerlane::ui
