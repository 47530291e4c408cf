#include "ui/file_menu.h"

#include <QFileDialog>
#include <QInputDialog>
#include <QMessageBox>
#include <QPushButton>

#include "ui/common/text.h"
#include "ui/dialogs/adapter_dialog.h"
#include "ui/dialogs/map_dialogs.h"
#include "ui/dialogs/remote_path_dialog.h"
#include "ui/dialogs/save_model_dialog.h"
#include "ui/state/recent_items.h"

namespace layerlane::ui {

FileMenu::FileMenu(QWidget& window, QToolBar& toolBar, Workbench& workbench)
    : QMenu(tr("&File"), &window), window_(window), workbench_(workbench) {
    addOpeningActions(toolBar);
    addSeparator();
    addDocumentActions(toolBar);
    addSeparator();
    addAction(tr("&Quit"), QKeySequence(tr("Ctrl+Q")), &window, &QWidget::close);
}

void FileMenu::addOpeningActions(QToolBar& toolBar) {
    QAction* folder =
        addAction(tr("Open Model &Folder…"), QKeySequence(tr("Ctrl+Shift+O")), this, &FileMenu::chooseFolder);
    folder->setIconText(tr("Open model"));
    QAction* file = addAction(tr("&Open Project or File…"), QKeySequence::Open, this, &FileMenu::chooseFile);
    file->setIconText(tr("Open project"));
    toolBar.addActions({folder, file});
    addAction(tr("Open from the &Hub…"), this, &FileMenu::askForHubId);
    addAction(tr("Open the &Demo"), this, [this] { open(QStringLiteral("demo")); });
    QMenu* recent = addMenu(tr("Open &Recent"));
    connect(this, &QMenu::aboutToShow, this, [this, recent] {
        recent->clear();
        for (const QString& item : recentItems())
            recent->addAction(withoutMnemonic(item), this, [this, item] { open(item); });
        recent->setEnabled(!recent->isEmpty());
    });
}

void FileMenu::addDocumentActions(QToolBar& toolBar) {
    QAction* saving = named(addAction(tr("&Save"), QKeySequence::Save, this, &FileMenu::save), "save");
    documentActions_ << saving
                     << addAction(tr("Save &As…"), QKeySequence(tr("Ctrl+Shift+S")), this, &FileMenu::saveAs);
    documentActions_ << addAction(tr("Re&link to Another Model…"), this, [this] {
        if (const QString model = askWhereTheModelIs(workbench_.host()); !model.isEmpty())
            workbench_.relink(model);
    });
    documentActions_ << addAction(tr("Choose an Ada&pter…"), this,
                                  [this] { askForAdapter(window_, workbench_); });
    documentActions_ << named(
        addAction(tr("Refresh fro&m the Hub"), this, [this] { workbench_.refreshModel(); }), "refresh");
    addSeparator();
    QAction* exporting = named(addAction(tr("&Export…"), QKeySequence(tr("Ctrl+E")), this,
                                         [this] { showExport(window_, *workbench_.document()); }),
                               "export");
    documentActions_ << exporting
                     << named(addAction(tr("&Import a Device Map…"), QKeySequence(tr("Ctrl+I")), this,
                                        [this] { askForDeviceMap(window_, *workbench_.document()); }),
                              "import");
    savingModel_ =
        addAction(tr("Save a &Copy of the Model…"), this, [this] { askToSaveModel(window_, workbench_); });
    toolBar.addActions({saving, exporting});
}

void FileMenu::setDocumentOpen(bool isOpen) {
    for (QAction* action : std::as_const(documentActions_)) action->setEnabled(isOpen);
    savingModel_->setEnabled(isOpen && !workbench_.isBusy());
}

void FileMenu::open(const QString& model) {
    if (settleUnsavedChanges()) workbench_.open(model);
}

QString FileMenu::askForModel(const QString& host, const QString& title) {
    if (host.isEmpty()) return QFileDialog::getExistingDirectory(&window_, title);
    return RemotePathDialog::ask(workbench_, host, RemotePathDialog::Wanted::FolderOrFile, title, &window_)
        .value(0);
}

QString FileMenu::askWhereTheModelIs(const QString& host) {
    return askForModel(host, tr("Choose the model's folder"));
}

void FileMenu::chooseFolder() {
    const QString host = workbench_.host();
    const QString folder = askForModel(host, tr("Open a model folder"));
    if (folder.isEmpty()) return;
    open(host.isEmpty() ? folder
                        : toQt(protocol::RemoteAddress{host.toStdString(), folder.toStdString()}.text()));
}

void FileMenu::chooseFile() {
    const QString file =
        QFileDialog::getOpenFileName(&window_, tr("Open a project or a model's file"), {},
                                     tr("Projects and models (*.layerlane *.safetensors *.json *.bin *.pt "
                                        "*.pth *.ckpt *.gguf *.pt2);;All files (*)"));
    if (!file.isEmpty()) open(file);
}

void FileMenu::askForHubId() {
    const QString id = QInputDialog::getText(&window_, tr("Open from the Hub"),
                                             tr("A model id, such as openai-community/gpt2"));
    if (!id.trimmed().isEmpty()) open(id.trimmed());
}

bool FileMenu::save() {
    const QString& file = workbench_.document()->file();
    if (file.isEmpty()) return saveAs();
    if (!workbench_.document()->wasChangedElsewhere()) return saveTo(QString(file));
    QMessageBox question(QMessageBox::Warning, tr("Save the project"),
                         tr("Something else has changed this project's file since it was opened, perhaps by "
                            "adding a plan. Replacing the file would lose that."),
                         QMessageBox::Cancel, &window_);
    QPushButton* elsewhere = question.addButton(tr("Save &As…"), QMessageBox::AcceptRole);
    const QPushButton* replace = question.addButton(tr("&Replace"), QMessageBox::DestructiveRole);
    question.setDefaultButton(elsewhere);
    question.exec();
    if (question.clickedButton() == elsewhere) return saveAs();
    return question.clickedButton() == replace && saveTo(QString(file));
}

bool FileMenu::saveAs() {
    const Document& document = *workbench_.document();
    QFileDialog dialog(&window_, tr("Save the project"), {}, tr("Projects (*.layerlane)"));
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix(Project::extension);
    dialog.selectFile(document.file().isEmpty()
                          ? toQt(document.reference().name()).section('/', -1) + Project::extension
                          : document.file());
    if (dialog.exec() != QDialog::Accepted) return false;
    QString file = dialog.selectedFiles().constFirst();
    if (Project::isProjectName(file.toStdString())) return saveTo(file);
    // Qt adds no suffix to a name with a dot in it, such as Qwen2.5, and so has not looked for this file.
    file += Project::extension;
    if (QFileInfo::exists(file) &&
        QMessageBox::question(&window_, tr("Save the project"),
                              tr("A project of that name exists. Replace it?")) != QMessageBox::Yes) {
        return false;
    }
    return saveTo(file);
}

bool FileMenu::saveTo(const QString& file) {
    try {
        workbench_.document()->saveAs(file);
    } catch (const std::exception& error) {
        emit failed(QString::fromUtf8(error.what()));
        return false;
    }
    rememberRecent(file);
    emit saved(file);
    return true;
}

bool FileMenu::settleUnsavedChanges() {
    if (workbench_.document() == nullptr || !workbench_.document()->isModified()) return true;
    const auto answer = QMessageBox::question(
        &window_, tr("Unsaved changes"), tr("Save the changes to this project?"),
        QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, QMessageBox::Save);
    return answer == QMessageBox::Discard || (answer == QMessageBox::Save && save());
}

}  // namespace layerlane::ui
