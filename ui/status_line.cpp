#include "ui/status_line.h"

#include "ui/common/labels.h"

namespace layerlane::ui {

StatusLine::StatusLine(const Workbench& workbench, QWidget* parent)
    : QStatusBar(parent), progress_(new QProgressBar), stage_(named(new ElidedLabel, "stage")) {
    progress_->setAccessibleName(tr("Progress"));
    progress_->setTextVisible(false);
    progress_->setFixedSize(fontMetrics().height() * 12, fontMetrics().height() * 3 / 4);
    setContentsMargins(6, 0, 0, 0);
    addWidget(progress_);
    addWidget(stage_, 1);
    progress_->hide();

    connect(&workbench, &Workbench::progressed, this, &StatusLine::showProgress);
    connect(&workbench, &Workbench::busyChanged, this, [this, &workbench] {
        progress_->setVisible(workbench.isBusy());
        stage_->clear();
        words_ = {};
    });
    connect(&workbench, &Workbench::listening, this, &StatusLine::awaitRequests);
    connect(&workbench, &Workbench::served, this, &StatusLine::awaitRequests);
    connect(&workbench, &Workbench::stopped, this, [this] { say(tr("Stopped")); });
}

void StatusLine::showProgress(const protocol::Working& work) {
    constexpr int steps = 1000;
    // An answer shows its own progress, and a bar that moves without end would take time from it.
    progress_->setVisible(work.total > 0 || work.unit != protocol::Working::Unit::Tokens);
    progress_->setMaximum(work.total > 0 ? steps : 0);
    if (work.total > 0)
        progress_->setValue(
            static_cast<int>(steps * static_cast<double>(work.done) / static_cast<double>(work.total)));
    say(words_.describe(work));
}

void StatusLine::awaitRequests() {
    progress_->hide();
    words_ = {};
    say(tr("Waiting for requests"));
}

}  // namespace layerlane::ui
