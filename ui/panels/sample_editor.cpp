#include "ui/panels/sample_editor.h"

#include <QFileDialog>

#include <algorithm>

#include "core/base/strings.h"
#include "ui/common/buttons.h"
#include "ui/common/dropped_files.h"
#include "ui/dialogs/remote_path_dialog.h"

namespace layerlane::ui {

SampleEditor::SampleEditor(Workbench& workbench, Document& document, QHBoxLayout& controls)
    : workbench_(workbench),
      document_(document),
      choice_(named(new QComboBox, "sample")),
      remove_(makeToolButton("remove-sample", QStringLiteral("−"), tr("Remove this sample"))) {
    setAccessibleName(kindOfSample());
    setTabChangesFocus(true);
    setReadOnly(hasFiles());
    choice_->setAccessibleName(tr("Sample"));
    choice_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    QToolButton* add =
        makeToolButton("add-sample", hasFiles() ? tr("Add…") : QStringLiteral("+"), tr("Add a sample"));
    for (QWidget* control : std::initializer_list<QWidget*>{choice_, add, remove_})
        controls.addWidget(control);
    showSample(0);

    connect(choice_, &QComboBox::activated, this, &SampleEditor::showSample);
    connect(add, &QToolButton::clicked, this,
            hasFiles() ? &SampleEditor::askForFiles : &SampleEditor::addPrompt);
    connect(remove_, &QToolButton::clicked, this, &SampleEditor::removeSample);
    if (!hasFiles()) connect(this, &QPlainTextEdit::textChanged, this, &SampleEditor::acceptPrompt);
}

QString SampleEditor::kindOfSample() const {
    if (!hasFiles()) return tr("Prompt");
    if (document_.model().task == Task::RunGraph) return tr("Input");
    return readsPictures(document_.model().task) ? tr("Picture") : tr("Sound");
}

void SampleEditor::showSample(int index) {
    const Workload& workload = document_.workload();
    const auto count = static_cast<int>(hasFiles() ? std::max<size_t>(workload.files.size(), 1)
                                                   : workload.morePrompts.size() + 1);
    choice_->clear();
    for (int number = 1; number <= count; ++number)
        choice_->addItem(count == 1 ? kindOfSample()
                                    : tr("%1 %2 of %3").arg(kindOfSample()).arg(number).arg(count));
    choice_->setCurrentIndex(index);
    remove_->setEnabled(hasFiles() ? !workload.files.empty() : count > 1);

    const QSignalBlocker notTheUsersDoing(this);
    if (hasFiles()) {
        setPlainText(workload.files.empty() ? QString() : toQt(workload.files[index]));
        setPlaceholderText(document_.model().task == Task::RunGraph
                               ? tr("Made-up values for %1. Add your own files.")
                                     .arg(toQt(join(document_.model().inputs, "; ")))
                               : tr("A built-in sample. Add your own files."));
    } else {
        showPrompt(static_cast<size_t>(index));
    }
}

void SampleEditor::showPrompt(size_t index) {
    const Workload& workload = document_.workload();
    if (index == 0 && !workload.inputIds.empty()) {
        clear();
        setPlaceholderText(
            tr("Token ids %1. Type to use text instead.").arg(toQt(joinIntegers(workload.inputIds, ", "))));
        return;
    }
    setPlainText(toQt(index == 0 ? workload.prompt : workload.morePrompts[index - 1]));
    setPlaceholderText(document_.model().task == Task::FillMask ? tr("Text with [MASK] in place of a word")
                                                                : tr("Text for the model"));
}

void SampleEditor::acceptPrompt() {
    Workload edited = document_.workload();
    const int index = choice_->currentIndex();
    (index == 0 ? edited.prompt : edited.morePrompts[static_cast<size_t>(index - 1)]) =
        toPlainText().toStdString();
    if (index == 0) edited.inputIds.clear();
    document_.setWorkload(edited);
}

void SampleEditor::addPrompt() {
    Workload edited = document_.workload();
    edited.morePrompts.emplace_back();
    document_.setWorkload(edited);
    showSample(choice_->count());
    setFocus();
}

void SampleEditor::askForFiles() {
    if (!workbench_.host().isEmpty()) {
        addFiles(RemotePathDialog::ask(workbench_, workbench_.host(), RemotePathDialog::Wanted::Files,
                                       tr("Add samples"), this));
        return;
    }
    const ModelSummary& model = document_.model();
    QStringList kinds;
    if (model.takesPictures()) kinds << tr("Pictures (*.png *.jpg *.jpeg *.bmp)");
    if (model.task == Task::Transcribe) kinds << tr("Sounds (*.wav *.flac *.ogg *.mp3)");
    if (model.task == Task::RunGraph) kinds << tr("Tensors (*.safetensors)");
    auto* dialog = new QFileDialog(this, tr("Add samples"), {}, kinds.join(";;") + tr(";;All files (*)"));
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(QFileDialog::ExistingFiles);
    connect(dialog, &QFileDialog::filesSelected, this, &SampleEditor::addFiles);
    dialog->open();
}

void SampleEditor::addFiles(const QStringList& files) {
    Workload edited = document_.workload();
    for (const QString& file : files) edited.files.push_back(file.toStdString());
    document_.setWorkload(edited);
    showSample(std::max(static_cast<int>(edited.files.size()) - 1, 0));
}

void SampleEditor::removeSample() {
    Workload edited = document_.workload();
    const int index = choice_->currentIndex();
    const int before = std::max(index - 1, 0);
    if (hasFiles()) {
        edited.files.erase(edited.files.begin() + index);
    } else {
        if (index == 0) {
            edited.prompt = edited.morePrompts.front();
            edited.inputIds.clear();
        }
        edited.morePrompts.erase(edited.morePrompts.begin() + before);
    }
    document_.setWorkload(edited);
    showSample(before);
}

bool SampleEditor::canInsertFromMimeData(const QMimeData* source) const {
    return !isPictureOrSound(*source) && QPlainTextEdit::canInsertFromMimeData(source);
}

}  // namespace layerlane::ui
