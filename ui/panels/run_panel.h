#pragma once

#include <QHBoxLayout>
#include <QLabel>
#include <QPlainTextEdit>

#include "ui/state/workbench.h"

namespace layerlane::ui {

/// The samples and their settings, beside the text that streams out.
class RunPanel : public QWidget {
    Q_OBJECT

public:
    RunPanel(Workbench& workbench, Document& document, QWidget* parent = nullptr);

private:
    void addSettings(QHBoxLayout& row);
    void appendOutput();
    void showResult(const RunResult& result);

    Document& document_;
    QPlainTextEdit* output_;
    /// Says how the last run decoded and why it stopped. It is hidden until there is such a run.
    QLabel* decoding_;
    QString unshownOutput_;
};

}  // namespace layerlane::ui
