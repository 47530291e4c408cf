#pragma once

#include <QPlainTextEdit>
#include <QSpinBox>
#include <QWidget>

#include "ui/workbench.h"

namespace layerlane::ui {

/// The prompt and its settings, beside the text that streams out.
class RunPanel : public QWidget {
    Q_OBJECT

public:
    RunPanel(const Workbench& workbench, Document& document, QWidget* parent = nullptr);

private:
    QSpinBox* makeCount(int64_t Workload::* field, int64_t least, int64_t most, const QString& explanation);
    void showResult(const RunResult& result);

    Document& document_;
    QPlainTextEdit* prompt_;
    QPlainTextEdit* output_;
};

}  // namespace layerlane::ui
