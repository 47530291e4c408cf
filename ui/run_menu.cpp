#include "ui/run_menu.h"

#include <QInputDialog>
#include <QSettings>

#include <algorithm>

#include "ui/common/icons.h"
#include "ui/common/text.h"

namespace layerlane::ui {
namespace {

constexpr const char* portSetting = "endpoint/port";

int savedPort() {
    constexpr int usualPort = 8080;
    return std::clamp(QSettings().value(portSetting, usualPort).toInt(), 0, protocol::Serve::highestPort);
}

}  // namespace

RunMenu::RunMenu(QWidget& window, QToolBar& toolBar, Workbench& workbench)
    : QMenu(tr("&Run"), &window),
      window_(window),
      workbench_(workbench),
      run_(named(addAction(runIcon(), tr("&Run"), &workbench, &Workbench::run), "run")),
      stop_(named(addAction(stopIcon(), tr("&Stop"), &workbench, &Workbench::stop), "stop")),
      verify_(named(addAction(tr("&Verify"), &workbench, &Workbench::verify), "verify")),
      serve_(named(new QAction(tr("Serve as an &Endpoint"), this), "serve")) {
    run_->setShortcuts(
        {QKeySequence(tr("Ctrl+R")), QKeySequence(tr("Ctrl+Return")), QKeySequence(Qt::Key_F5)});
    run_->setToolTip(tr("Run the sample under this plan, and measure every layer"));
    verify_->setToolTip(tr("Compare this plan's outputs with a plain run on the CPU"));
    serve_->setIconText(tr("Serve"));
    serve_->setToolTip(tr("Answer your own client as OpenAI's API does, and measure its requests"));
    serve_->setCheckable(true);
    connect(serve_, &QAction::triggered, this,
            [this](bool isOn) { isOn ? workbench_.serve(savedPort()) : workbench_.stop(); });
    addSeparator();
    addAction(serve_);
    addAction(tr("Endpoint's &Port…"), this, &RunMenu::askForPort);
    addSeparator();
    QAction* profile = addAction(tr("&Measure Each Layer"), &workbench, &Workbench::setProfiling);
    profile->setCheckable(true);
    profile->setChecked(true);
    toolBar.addSeparator();
    toolBar.addActions({run_, stop_, verify_});
    toolBar.addSeparator();
    toolBar.addAction(serve_);
}

void RunMenu::follow(const Document* document) {
    const bool canRun =
        document != nullptr && !workbench_.isBusy() && document->model().whyItCannotRun.empty();
    const bool isServing = workbench_.isServing();
    run_->setEnabled(canRun);
    verify_->setEnabled(canRun);
    stop_->setEnabled(workbench_.isBusy());
    // A stray key must not cut off the user's clients.
    stop_->setShortcut(isServing ? QKeySequence() : QKeySequence(Qt::Key_Escape));
    serve_->setEnabled(isServing || (canRun && document->model().task == Task::ContinueText));
    serve_->setChecked(isServing);
}

void RunMenu::askForPort() {
    bool isAccepted = false;
    const int port =
        QInputDialog::getInt(&window_, tr("Endpoint's port"),
                             tr("The port for the next time that you serve; 0 takes any that is free"),
                             savedPort(), 0, protocol::Serve::highestPort, 1, &isAccepted);
    if (isAccepted) QSettings().setValue(portSetting, port);
}

}  // namespace layerlane::ui
