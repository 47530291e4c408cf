#pragma once

#include <QComboBox>
#include <QHBoxLayout>
#include <QPlainTextEdit>
#include <QToolButton>

#include "ui/state/workbench.h"

namespace layerlane::ui {

/// Edits the workload's samples: prompts, or the files of a model that takes pictures or sounds.
class SampleEditor : public QPlainTextEdit {
    Q_OBJECT

public:
    /// Adds to `controls` those that choose, add and remove a sample.
    SampleEditor(Workbench& workbench, Document& document, QHBoxLayout& controls);

protected:
    /// A dropped picture or sound is left to the window.
    bool canInsertFromMimeData(const QMimeData* source) const override;

private:
    bool hasFiles() const { return takesFiles(document_.model().task); }
    QString kindOfSample() const;
    void showSample(int index);
    void showPrompt(size_t index);
    void acceptPrompt();
    void addPrompt();
    void askForFiles();
    void addFiles(const QStringList& files);
    void removeSample();

    Workbench& workbench_;
    Document& document_;
    QComboBox* choice_;
    QToolButton* remove_;
};

}  // namespace layerlane::ui
