#pragma once

#include <QDialog>
#include <QElapsedTimer>
#include <QPushButton>
#include <QTreeWidget>

#include "core/report/profile/check_finding.h"
#include "ui/dialogs/dialog_parts.h"
#include "ui/state/workbench.h"

namespace layerlane::ui {

/// Runs the GPU check on the computer that models run on, and lists what it finds as that comes.
class GpuCheckDialog : public QDialog {
    Q_OBJECT

public:
    /// The check starts at once.
    GpuCheckDialog(Workbench& workbench, QWidget* parent);

    void done(int result) override;

private:
    void start(bool full);
    void add(const CheckFinding& finding);
    void finish(const QString& conclusion);

    Workbench& workbench_;
    QTreeWidget* cases_;
    StatusLabel* status_;
    QPushButton* full_ = nullptr;
    CheckReport report_;
    /// The report as the command line prints it.
    QString text_;
    QElapsedTimer clock_;
    bool isChecking_ = false;
};

}  // namespace layerlane::ui
