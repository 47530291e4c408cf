#include "ui/main_window.h"

#include <QApplication>
#include <QClipboard>
#include <QCloseEvent>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QScreen>
#include <QSettings>
#include <QVBoxLayout>

#include "core/plan/model/towers.h"
#include "ui/advice/advice_page.h"
#include "ui/common/dropped_files.h"
#include "ui/common/icons.h"
#include "ui/common/text.h"
#include "ui/dialogs/ssh_dialogs.h"
#include "ui/endpoint_bar.h"
#include "ui/start_page.h"
#include "ui/state/recent_items.h"

namespace layerlane::ui {
namespace {

constexpr const char* geometrySetting = "layout/window";
/// The start page comes before them.
constexpr int lanesPage = 1;
constexpr int advicePage = 2;

}  // namespace

MainWindow::MainWindow(EngineCommand engine)
    : surveyor_(engine),
      workbench_(std::move(engine), this),
      banner_(named(new Banner, "banner")),
      recoveryBanner_(named(new Banner, "recovery")),
      pages_(new QStackedWidget),
      toolBar_(addToolBar(tr("Toolbar"))),
      status_(new StatusLine(workbench_)),
      fileMenu_(new FileMenu(*this, *toolBar_, workbench_)),
      planMenu_(new PlanMenu(*this, *toolBar_)),
      machineMenu_(new MachineMenu(*this, *toolBar_, workbench_)),
      selectionMenu_(new SelectionMenu(*this)),
      runMenu_(new RunMenu(*this, *toolBar_, workbench_)),
      viewMenu_(new ViewMenu(*this)) {
    setWindowIcon(applicationIcon());
    setAcceptDrops(true);
    if (!restoreGeometry(QSettings().value(geometrySetting).toByteArray()))
        resize((QSize(108, 60) * fontMetrics().height()).boundedTo(screen()->availableSize() - QSize(8, 32)));
    toolBar_->setMovable(false);
    toolBar_->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    toolBar_->setIconSize(QSize(1, 1) * fontMetrics().height());
    toolBar_->toggleViewAction()->setVisible(false);
    setStatusBar(status_);
    createPages();

    for (QMenu* menu : std::initializer_list<QMenu*>{fileMenu_, planMenu_, selectionMenu_})
        menuBar()->addMenu(menu);
    planMenu_->addMenu(machineMenu_);
    menuBar()->addMenu(runMenu_);
    menuBar()->addMenu(viewMenu_);
    createHelpMenu();
    createAdviceAction();
    connectWorkbench();
    refreshActions();
    offerUnsavedWork();
}

MainWindow::~MainWindow() {
    QSettings().setValue(geometrySetting, saveGeometry());
    // The views go before the document that they show, and the document goes quietly.
    delete pages_;
    if (const Document* document = workbench_.document()) document->disconnect(this);
}

void MainWindow::createPages() {
    auto* start = new StartPage(surveyor_);
    connect(start, &StartPage::folderWanted, fileMenu_, &FileMenu::chooseFolder);
    connect(start, &StartPage::fileWanted, fileMenu_, &FileMenu::chooseFile);
    connect(start, &StartPage::chosen, fileMenu_, &FileMenu::open);
    connect(start, &StartPage::machineChosen, &workbench_, &Workbench::setUsualMachine);
    connect(start, &StartPage::hostWanted, machineMenu_, &MachineMenu::askToConnect);
    connect(&workbench_, &Workbench::hostChanged, start,
            [this, start] { start->showHost(workbench_.host()); });
    pages_->addWidget(start);
    setCentralWidget(new QWidget);
    auto* layout = new QVBoxLayout(centralWidget());
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addWidget(recoveryBanner_);
    layout->addWidget(banner_);
    layout->addWidget(named(new EndpointBar(workbench_, centralWidget()), "endpoint"));
    layout->addWidget(pages_, 1);
}

void MainWindow::createHelpMenu() {
    QMenu* menu = menuBar()->addMenu(tr("&Help"));
    menu->addAction(tr("&About Layerlane"), this, [this] {
        QMessageBox::about(
            this, tr("About Layerlane"),
            tr("Layerlane %1\n\nSpread a model over GPU, CPU and disk, and see where the time and memory "
               "go.\n\n"
               "The window is free software under the GPL, version 3 or later, with no warranty.")
                .arg(LAYERLANE_VERSION));
    });
    menu->addAction(tr("About &Qt"), qApp, &QApplication::aboutQt);
}

void MainWindow::createAdviceAction() {
    advice_ = named(new QAction(tr("&Advice"), this), "advice");
    advice_->setCheckable(true);
    advice_->setShortcut(QKeySequence(Qt::Key_F2));
    advice_->setToolTip(tr("What fits and how fast it is, at each precision and context"));
    viewMenu_->insertAction(viewMenu_->actions().front(), advice_);
    toolBar_->insertAction(planMenu_->findChild<QAction*>("undo"), advice_);
    connect(advice_, &QAction::toggled, this, &MainWindow::showChosenPage);
    connect(&workbench_, &Workbench::measuringBegan, this, [this] { advice_->setChecked(false); });
}

void MainWindow::showChosenPage() {
    pages_->setCurrentIndex(advice_->isChecked() ? advicePage : lanesPage);
}

void MainWindow::connectWorkbench() {
    connect(&workbench_, &Workbench::documentReplaced, this, &MainWindow::showDocument);
    connect(&workbench_, &Workbench::busyChanged, this, [this] {
        if (workbench_.isBusy()) banner_->dismiss();
        refreshActions();
    });
    connect(&workbench_, &Workbench::failed, this, &MainWindow::showProblem);
    connect(&workbench_, &Workbench::modelWasMissed, this, [this] {
        banner_->offer(tr("Locate the model…"), [this] {
            if (const QString model = fileMenu_->askWhereTheModelIs(workbench_.triedHost()); !model.isEmpty())
                workbench_.retryWith(model);
        });
    });
    connect(&workbench_, &Workbench::hostWasMissed, this, &MainWindow::offerOtherHosts);
    connect(&workbench_, &Workbench::hostChanged, this, &MainWindow::refreshActions);
    connect(&workbench_, &Workbench::warned, this,
            [this](const QString& text) { banner_->post(Banner::Tone::Warning, text); });
    connect(&workbench_, &Workbench::verified, this, [this](const Verdict& verdict) {
        banner_->post(verdict.kind == Verdict::Kind::Different ? Banner::Tone::Problem : Banner::Tone::Good,
                      toQt(verdict.describe()));
    });
    connect(&workbench_, &Workbench::modelSaved, this, [this](qint64 bytes) {
        banner_->post(Banner::Tone::Good, tr("Saved the model, with %1 of weights.").arg(bytesText(bytes)));
    });
    connect(fileMenu_, &FileMenu::failed, this, &MainWindow::showProblem);
    connect(fileMenu_, &FileMenu::saved, this, [this](const QString& file) {
        if (!workbench_.isBusy()) status_->say(tr("Saved %1").arg(file));
    });
}

void MainWindow::offerOtherHosts() {
    banner_->offer(tr("Connect…"), [this] {
        askForHost(*this, workbench_.triedHost(), [this](const QString& host) { workbench_.retryOn(host); });
    });
    banner_->offer(tr("Use this computer"), [this] { workbench_.retryOn({}); });
}

void MainWindow::offerUnsavedWork() {
    const auto leftover = Recovery::findLeftover();
    if (!leftover) return;
    recoveryBanner_->post(Banner::Tone::Warning,
                          tr("Layerlane ended with unsaved work on %1.").arg(leftover->description));
    recoveryBanner_->offer(tr("Recover"), [this, work = *leftover] {
        if (fileMenu_->settleUnsavedChanges()) workbench_.recover(work);
    });
    recoveryBanner_->offer(tr("Discard"), [this, copy = leftover->copy] {
        if (Recovery::discard(copy)) offerUnsavedWork();
    });
}

void MainWindow::closeEvent(QCloseEvent* event) {
    event->setAccepted(fileMenu_->settleUnsavedChanges());
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (droppedFile(*event->mimeData()).isEmpty()) return;
    // A file manager deletes what it takes to have been moved.
    event->setDropAction(Qt::CopyAction);
    event->accept();
}

void MainWindow::dropEvent(QDropEvent* event) {
    event->setDropAction(Qt::CopyAction);
    event->accept();
    if (const Document* document = workbench_.document(); document != nullptr &&
                                                          isPictureOrSound(*event->mimeData()) &&
                                                          hasDormantTowers(document->outline())) {
        showProblem(runsOnTextOnly);
        return;
    }
    // Later, so that a question about unsaved changes does not hold up the program that it came from.
    QMetaObject::invokeMethod(
        this, [this, file = droppedFile(*event->mimeData())] { open(file); }, Qt::QueuedConnection);
}

void MainWindow::showDocument() {
    Document& document = *workbench_.document();
    delete pages_->widget(advicePage);
    delete pages_->widget(lanesPage);
    // The files beside a GGUF stay known while the user tries one after another.
    if (!advice_->isChecked() || surveyor_.findingOn(document.reference().location) == nullptr)
        surveyor_.forget();
    auto* workspace = new Workspace(workbench_, document);
    workspace->resize(pages_->size());
    auto* advice = new AdvicePage(workbench_, document, surveyor_);
    connect(advice, &AdvicePage::lanesWanted, this, [this] { advice_->setChecked(false); });
    pages_->addWidget(workspace);
    pages_->addWidget(advice);
    showChosenPage();
    viewMenu_->follow(workspace);

    connect(workspace, &Workspace::failed, this, &MainWindow::showProblem);
    connect(workspace, &Workspace::mixChosen, this, [this](const QString& description, bool fitsInMemory) {
        banner_->post(fitsInMemory ? Banner::Tone::Good : Banner::Tone::Warning, description);
    });
    connect(&document, &Document::savedStateChanged, this, &MainWindow::refreshActions);
    connect(&document, &Document::planChanged, this, &MainWindow::refreshActions);
    rememberRecent(document.address());
    refreshActions();
    const ModelSummary& model = document.model();
    if (!model.whyItCannotRun.empty()) banner_->post(Banner::Tone::Warning, toQt(model.describeObstacle()));
    if (!model.torchExportCommand.empty())
        banner_->offer(tr("Copy command"), [command = toQt(model.torchExportCommand)] {
            QApplication::clipboard()->setText(command);
        });
}

void MainWindow::refreshActions() {
    // Changes made while another model opens would be lost with the document.
    Document* document = workbench_.isOpening() ? nullptr : workbench_.document();
    const bool isOpen = document != nullptr;
    pages_->setEnabled(!workbench_.isOpening());
    fileMenu_->setDocumentOpen(isOpen);
    advice_->setEnabled(isOpen);
    planMenu_->follow(document);
    machineMenu_->follow(document);
    selectionMenu_->follow(document);
    runMenu_->follow(document);

    if (!isOpen) return;
    setWindowTitle(document->model().randomWeights ? tr("%1[*] (random weights)").arg(document->title())
                                                   : document->title() + "[*]");
    setWindowModified(document->isModified());
}

}  // namespace layerlane::ui
