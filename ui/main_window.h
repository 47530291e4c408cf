#pragma once

#include <QLabel>
#include <QMainWindow>
#include <QProgressBar>
#include <QStackedWidget>

#include "ui/banner.h"
#include "ui/plan_menu.h"
#include "ui/workbench.h"

namespace layerlane::ui {

class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    explicit MainWindow(EngineCommand engine = EngineCommand::standard());
    ~MainWindow() override;

    Workbench& workbench() { return workbench_; }

    /// Takes whatever the command line takes as MODEL, after asking about unsaved changes.
    void open(const QString& model);

protected:
    void closeEvent(QCloseEvent* event) override;

private:
    void createFileActions();

    void createRunActions();
    void connectWorkbench();

    void chooseFolder();
    void chooseFile();
    void askForHubId();

    bool save();
    bool saveAs();
    bool saveTo(const QString& file);
    /// False if the user would rather stay.
    bool settleUnsavedChanges();

    void showDocument();
    void showProgress(const QString& stage, qint64 done, qint64 total);
    void refreshActions();

    Workbench workbench_;

    Banner* banner_;
    QStackedWidget* pages_;
    QToolBar* toolBar_;
    QLabel* stage_;
    QProgressBar* progress_;
    /// Those that need a document, and those that also need an idle engine.
    QList<QAction*> documentActions_;
    QList<QAction*> engineActions_;
    QAction* stop_ = nullptr;
    PlanMenu* planMenu_ = nullptr;
};

}  // namespace layerlane::ui
