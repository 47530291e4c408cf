#include "ui/main_window.h"

#include <QCloseEvent>
#include <QFileDialog>
#include <QInputDialog>
#include <QMenuBar>
#include <QMessageBox>
#include <QStatusBar>
#include <QToolBar>
#include <QVBoxLayout>

#include "ui/map_dialogs.h"
#include "ui/recent_items.h"
#include "ui/start_page.h"
#include "ui/text.h"
#include "ui/theme.h"
#include "ui/workspace.h"

namespace layerlane::ui {
namespace {

constexpr int progressSteps = 1000;

}  // namespace

MainWindow::MainWindow(EngineCommand engine)
    : workbench_(std::move(engine)),
      banner_(new Banner),
      pages_(new QStackedWidget),
      toolBar_(addToolBar(tr("Toolbar"))),
      stage_(plainLabel()),
      progress_(new QProgressBar) {
    setWindowIcon(applicationIcon());
    resize(1340, 720);
    toolBar_->setMovable(false);
    toolBar_->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    toolBar_->setIconSize(QSize(1, 1) * fontMetrics().height());
    toolBar_->toggleViewAction()->setVisible(false);
    progress_->setTextVisible(false);
    progress_->setMaximumSize(fontMetrics().height() * 14, fontMetrics().height());
    statusBar()->addWidget(progress_);
    statusBar()->addWidget(stage_, 1);

    auto* start = new StartPage;
    connect(start, &StartPage::folderWanted, this, &MainWindow::chooseFolder);
    connect(start, &StartPage::fileWanted, this, &MainWindow::chooseFile);
    connect(start, &StartPage::chosen, this, &MainWindow::open);
    pages_->addWidget(start);
    setCentralWidget(new QWidget);
    auto* layout = new QVBoxLayout(centralWidget());
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addWidget(banner_);
    layout->addWidget(pages_, 1);

    createFileActions();
    planMenu_ = new PlanMenu(*this, *toolBar_);
    menuBar()->addMenu(planMenu_);
    createRunActions();
    connectWorkbench();
    refreshActions();
}

MainWindow::~MainWindow() {
    // The views go before the document that they show, and the document goes quietly.
    delete pages_;
    if (const Document* document = workbench_.document()) document->disconnect(this);
}

void MainWindow::createFileActions() {
    QMenu* menu = menuBar()->addMenu(tr("&File"));
    QAction* folder = menu->addAction(tr("Open Model &Folder…"), QKeySequence(tr("Ctrl+Shift+O")), this,
                                      &MainWindow::chooseFolder);
    folder->setIconText(tr("Open model"));
    QAction* file =
        menu->addAction(tr("&Open Project or File…"), QKeySequence::Open, this, &MainWindow::chooseFile);
    file->setIconText(tr("Open project"));
    menu->addAction(tr("Open from the &Hub…"), this, &MainWindow::askForHubId);
    menu->addAction(tr("Open the &Demo"), this, [this] { open(QStringLiteral("demo")); });
    QMenu* recent = menu->addMenu(tr("Open &Recent"));
    connect(menu, &QMenu::aboutToShow, this, [this, recent] {
        recent->clear();
        for (const QString& item : recentItems()) {
            recent->addAction(QString(item).replace('&', "&&"), this, [this, item] { open(item); });
        }
        recent->setEnabled(!recent->isEmpty());
    });
    menu->addSeparator();
    QAction* save = named(menu->addAction(tr("&Save"), QKeySequence::Save, this, &MainWindow::save), "save");
    documentActions_ << save
                     << menu->addAction(tr("Save &As…"), QKeySequence(tr("Ctrl+Shift+S")), this,
                                        &MainWindow::saveAs);
    menu->addSeparator();
    QAction* exporting = named(menu->addAction(tr("&Export…"), QKeySequence(tr("Ctrl+E")), this,
                                               [this] { showExport(*this, *workbench_.document()); }),
                               "export");
    documentActions_ << exporting
                     << named(menu->addAction(tr("&Import a Device Map…"), QKeySequence(tr("Ctrl+I")), this,
                                              [this] { askForDeviceMap(*this, *workbench_.document()); }),
                              "import");
    menu->addSeparator();
    menu->addAction(tr("&Quit"), QKeySequence(tr("Ctrl+Q")), this, &QWidget::close);
    toolBar_->addActions({folder, file, save, exporting});
}

void MainWindow::createRunActions() {
    QMenu* menu = menuBar()->addMenu(tr("&Run"));
    QAction* run = named(menu->addAction(runIcon(), tr("&Run"), &workbench_, &Workbench::run), "run");
    run->setShortcuts(
        {QKeySequence(tr("Ctrl+R")), QKeySequence(tr("Ctrl+Return")), QKeySequence(Qt::Key_F5)});
    stop_ = named(
        menu->addAction(stopIcon(), tr("&Stop"), QKeySequence(Qt::Key_Escape), &workbench_, &Workbench::stop),
        "stop");
    QAction* verify = named(menu->addAction(tr("&Verify"), &workbench_, &Workbench::verify), "verify");
    verify->setToolTip(tr("Compare this plan's outputs with a plain run on the CPU"));
    engineActions_ << run << verify;
    toolBar_->addSeparator();
    toolBar_->addActions({run, stop_, verify});
}

void MainWindow::connectWorkbench() {
    connect(&workbench_, &Workbench::documentReplaced, this, &MainWindow::showDocument);
    connect(&workbench_, &Workbench::progressed, this, &MainWindow::showProgress);
    connect(&workbench_, &Workbench::busyChanged, this, [this] {
        if (workbench_.isBusy()) banner_->dismiss();
        stage_->clear();
        refreshActions();
    });
    connect(&workbench_, &Workbench::stopped, this, [this] { stage_->setText(tr("Stopped")); });
    connect(&workbench_, &Workbench::failed, this,
            [this](const QString& text) { banner_->post(Banner::Tone::Problem, text); });
    connect(&workbench_, &Workbench::warned, this,
            [this](const QString& text) { banner_->post(Banner::Tone::Warning, text); });
    connect(&workbench_, &Workbench::verified, this, [this](const Verdict& verdict) {
        banner_->post(verdict.kind == Verdict::Kind::Different ? Banner::Tone::Problem : Banner::Tone::Good,
                      toQt(verdict.describe()));
    });
}

void MainWindow::open(const QString& model) {
    if (settleUnsavedChanges()) workbench_.open(model);
}

void MainWindow::chooseFolder() {
    const QString folder = QFileDialog::getExistingDirectory(this, tr("Open a model folder"));
    if (!folder.isEmpty()) open(folder);
}

void MainWindow::chooseFile() {
    const QString file =
        QFileDialog::getOpenFileName(this, tr("Open a project or a model's file"), {},
                                     tr("Projects and models (*.layerlane *.safetensors *.json)"));
    if (!file.isEmpty()) open(file);
}

void MainWindow::askForHubId() {
    const QString id =
        QInputDialog::getText(this, tr("Open from the Hub"), tr("A model id, such as openai-community/gpt2"));
    if (!id.trimmed().isEmpty()) open(id.trimmed());
}

bool MainWindow::save() {
    const QString& file = workbench_.document()->file();
    return file.isEmpty() ? saveAs() : saveTo(QString(file));
}

bool MainWindow::saveAs() {
    const Document& document = *workbench_.document();
    QFileDialog dialog(this, tr("Save the project"), {}, tr("Projects (*.layerlane)"));
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix(Project::extension);
    dialog.selectFile(document.file().isEmpty()
                          ? toQt(document.project().model.name()).section('/', -1) + Project::extension
                          : document.file());
    if (dialog.exec() != QDialog::Accepted) return false;
    QString file = dialog.selectedFiles().constFirst();
    if (Project::isProjectName(file.toStdString())) return saveTo(file);
    // Qt adds no suffix to a name with a dot in it, such as Qwen2.5, and so has not looked for this file.
    file += Project::extension;
    if (QFileInfo::exists(file) &&
        QMessageBox::question(this, tr("Save the project"),
                              tr("A project of that name exists. Replace it?")) != QMessageBox::Yes) {
        return false;
    }
    return saveTo(file);
}

bool MainWindow::saveTo(const QString& file) {
    try {
        workbench_.document()->saveAs(file);
    } catch (const std::exception& error) {
        banner_->post(Banner::Tone::Problem, QString::fromUtf8(error.what()));
        return false;
    }
    rememberRecent(file);
    if (!workbench_.isBusy()) stage_->setText(tr("Saved %1").arg(file));
    return true;
}

bool MainWindow::settleUnsavedChanges() {
    if (workbench_.document() == nullptr || !workbench_.document()->isModified()) return true;
    const auto answer = QMessageBox::question(
        this, tr("Unsaved changes"), tr("Save the changes to this project?"),
        QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, QMessageBox::Save);
    return answer == QMessageBox::Discard || (answer == QMessageBox::Save && save());
}

void MainWindow::closeEvent(QCloseEvent* event) {
    event->setAccepted(settleUnsavedChanges());
}

void MainWindow::showDocument() {
    Document& document = *workbench_.document();
    delete pages_->widget(1);
    pages_->setCurrentIndex(pages_->addWidget(new Workspace(workbench_, document)));

    connect(&document, &Document::savedStateChanged, this, &MainWindow::refreshActions);
    connect(&document, &Document::planChanged, this, &MainWindow::refreshActions);
    rememberRecent(document.file().isEmpty() ? toQt(document.project().model.location) : document.file());
    refreshActions();

    if (!document.model().whyItCannotRun.empty())
        banner_->post(Banner::Tone::Warning, toQt(document.model().whyItCannotRun));
    if (const QString problem = document.missingGpuProblem(); !problem.isEmpty()) {
        banner_->post(Banner::Tone::Problem, problem);
        banner_->offer(tr("Move to the CPU"), [this] { workbench_.document()->moveOffMissingGpus(); });
    }
}

void MainWindow::showProgress(const QString& stage, qint64 done, qint64 total) {
    progress_->setMaximum(total > 0 ? progressSteps : 0);
    if (total > 0) progress_->setValue(static_cast<int>(progressSteps * done / total));
    stage_->setText(total > 0 ? tr("%1: %2 of %3").arg(stage, bytesText(done), bytesText(total))
                              : stage + "…");
}

void MainWindow::refreshActions() {
    // Changes made while another model opens would be lost with the document.
    Document* document = workbench_.isOpening() ? nullptr : workbench_.document();
    const bool isOpen = document != nullptr;
    pages_->setEnabled(!workbench_.isOpening());
    planMenu_->follow(document);
    for (QAction* action : std::as_const(documentActions_)) action->setEnabled(isOpen);
    for (QAction* action : std::as_const(engineActions_)) action->setEnabled(isOpen && !workbench_.isBusy());
    stop_->setEnabled(workbench_.isBusy());

    progress_->setVisible(workbench_.isBusy());
    if (!isOpen) return;
    const QString name = document->file().isEmpty() ? toQt(document->project().model.name())
                                                    : QFileInfo(document->file()).fileName();
    setWindowTitle(document->model().randomWeights ? tr("%1[*] (random weights)").arg(name) : name + "[*]");
    setWindowModified(document->isModified());
}

}  // namespace layerlane::ui
