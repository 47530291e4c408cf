#pragma once

#include <QMainWindow>
#include <QStackedWidget>

#include "ui/common/banner.h"
#include "ui/file_menu.h"
#include "ui/machine_menu.h"
#include "ui/plan_menu.h"
#include "ui/run_menu.h"
#include "ui/selection_menu.h"
#include "ui/state/surveyor.h"
#include "ui/status_line.h"
#include "ui/view_menu.h"

namespace layerlane::ui {

class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    explicit MainWindow(EngineCommand engine = EngineCommand::standard());
    ~MainWindow() override;

    /// Takes whatever the command line takes as MODEL, after asking about unsaved changes.
    void open(const QString& model) { fileMenu_->open(model); }

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    void createPages();
    void createHelpMenu();
    void createAdviceAction();
    void showChosenPage();
    void connectWorkbench();
    void offerOtherHosts();
    void offerUnsavedWork();
    void showProblem(const QString& text) { banner_->post(Banner::Tone::Problem, text); }
    void showDocument();
    void refreshActions();

    Surveyor surveyor_;
    Workbench workbench_;

    Banner* banner_;
    /// Apart, since it must outlast whatever else is said.
    Banner* recoveryBanner_;
    QStackedWidget* pages_;
    QToolBar* toolBar_;
    StatusLine* status_;
    FileMenu* fileMenu_;
    PlanMenu* planMenu_;
    MachineMenu* machineMenu_;
    SelectionMenu* selectionMenu_;
    RunMenu* runMenu_;
    ViewMenu* viewMenu_;
    QAction* advice_ = nullptr;
};

}  // namespace layerlane::ui
