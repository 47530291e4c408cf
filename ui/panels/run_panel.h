#pragma once

#include <QComboBox>
#include <QPlainTextEdit>
#include <QToolButton>

#include "ui/state/workbench.h"

namespace layerlane::ui {

/// The samples and their settings, beside the text that streams out.
class RunPanel : public QWidget {
    Q_OBJECT

public:
    RunPanel(const Workbench& workbench, Document& document, QWidget* parent = nullptr);

private:
    QLayout* makeControls();
    void showSample(int index);
    void acceptPrompt();
    void addSample();
    void removeSample();
    void appendOutput();
    void showResult(const RunResult& result);

    Document& document_;
    QComboBox* sample_;
    QToolButton* remove_ = nullptr;
    QPlainTextEdit* prompt_;
    QPlainTextEdit* output_;
    QString unshownOutput_;
};

}  // namespace layerlane::ui
