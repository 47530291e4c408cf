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
    clock_.start();

    connect(&workbench, &Workbench::progressed, this, &StatusLine::showProgress);
    connect(&workbench, &Workbench::busyChanged, this, [this, &workbench] {
        progress_->setVisible(workbench.isBusy());
        stage_->clear();
        timeLeft_ = {};
    });
    connect(&workbench, &Workbench::stopped, this, [this] { say(tr("Stopped")); });
}

void StatusLine::showProgress(const protocol::Working& work) {
    constexpr int steps = 1000;
    progress_->setMaximum(work.total > 0 ? steps : 0);
    const std::string left =
        timeLeft_.update(work.stage, work.done, work.total, static_cast<double>(clock_.elapsed()) / 1000);
    if (work.total == 0) {
        say(toQt(work.stage) + "…");
        return;
    }
    progress_->setValue(
        static_cast<int>(steps * static_cast<double>(work.done) / static_cast<double>(work.total)));
    const auto amount = [&](int64_t count) {
        return work.countsBytes ? bytesText(count) : QString::number(count);
    };
    const QString text = tr("%1: %2 of %3").arg(toQt(work.stage), amount(work.done), amount(work.total));
    say(left.empty() ? text : tr("%1, %2").arg(text, toQt(left)));
}

}  // namespace layerlane::ui
