#include "ui/dialogs/gpu_check_dialog.h"

#include <QApplication>
#include <QClipboard>
#include <QDialogButtonBox>
#include <QHeaderView>
#include <QVBoxLayout>

#include <utility>

#include "ui/common/icons.h"

namespace layerlane::ui {

GpuCheckDialog::GpuCheckDialog(Workbench& workbench, QWidget* parent)
    : QDialog(parent),
      workbench_(workbench),
      cases_(named(new QTreeWidget, "cases")),
      status_(new StatusLabel) {
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle(workbench.host().isEmpty() ? tr("Check my GPU")
                                              : tr("Check the GPU of %1").arg(workbench.host()));
    resize(QSize(60, 36) * fontMetrics().height());
    cases_->setHeaderLabels({tr("Case"), tr("Result"), tr("Found")});
    cases_->setAccessibleName(tr("The check's cases"));
    cases_->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    cases_->header()->setSectionResizeMode(2, QHeaderView::Stretch);

    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
    full_ = buttons->addButton(tr("Check speed too"), QDialogButtonBox::ActionRole);
    full_->setToolTip(
        tr("Checks again, and then times a large model. That takes a few minutes, and up to 16 GB of disk."));
    connect(full_, &QPushButton::clicked, this, [this] { start(true); });
    connect(buttons->addButton(tr("Copy report"), QDialogButtonBox::ActionRole), &QPushButton::clicked, this,
            [this] { QApplication::clipboard()->setText(text_); });
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    buttons->button(QDialogButtonBox::Close)->setDefault(true);
    auto* layout = new QVBoxLayout(this);
    layout->addWidget(cases_, 1);
    layout->addWidget(status_);
    layout->addWidget(buttons);

    connect(&workbench, &Workbench::found, this, &GpuCheckDialog::add);
    connect(&workbench, &Workbench::progressed, this, [this](const protocol::Working& work) {
        if (isChecking_) status_->setText(toQt(work.stage) + "…");
    });
    connect(&workbench, &Workbench::checked, this, [this] {
        report_.seconds = static_cast<double>(clock_.elapsed()) / 1000;
        finish(toQt(report_.conclusion()));
    });
    connect(&workbench, &Workbench::failed, this, &GpuCheckDialog::finish);
    connect(&workbench, &Workbench::stopped, this, [this] { finish(tr("The check was stopped.")); });
    start(false);
}

void GpuCheckDialog::done(int result) {
    if (std::exchange(isChecking_, false)) workbench_.stop();
    QDialog::done(result);
}

void GpuCheckDialog::start(bool full) {
    report_ = {};
    text_.clear();
    cases_->clear();
    clock_.start();
    isChecking_ = true;
    full_->setEnabled(false);
    workbench_.checkGpus(full);
}

void GpuCheckDialog::add(const CheckFinding& finding) {
    if (report_.findings.empty() || report_.findings.back().stage != finding.stage) {
        auto* heading =
            new QTreeWidgetItem(cases_, {tr("%1. %2").arg(finding.stage).arg(toQt(finding.stageTitle))});
        heading->setFirstColumnSpanned(true);
        heading->setExpanded(true);
    }
    text_ += toQt(report_.add(finding));
    auto* row = new QTreeWidgetItem(
        cases_->topLevelItem(cases_->topLevelItemCount() - 1),
        {toQt(finding.name), finding.passed ? tr("passed") : tr("failed"), toQt(finding.detail)});
    row->setToolTip(2, plainToolTip(toQt(finding.detail).replace(". ", ".\n")));
    if (!finding.passed) row->setIcon(1, problemIcon(true));
    cases_->scrollToItem(row);
}

void GpuCheckDialog::finish(const QString& conclusion) {
    if (!std::exchange(isChecking_, false)) return;
    text_ += "\n" + conclusion + "\n";
    // A row may be too short for why a case failed.
    const auto failed = std::ranges::find(report_.findings, false, &CheckFinding::passed);
    status_->setText(failed == report_.findings.end()
                         ? conclusion
                         : tr("%1\n%2: %3").arg(conclusion, toQt(failed->name), toQt(failed->detail)));
    full_->setEnabled(true);
}

}  // namespace layerlane::ui
