#include "ui/workspace.h"

#include <QSettings>
#include <QTabWidget>

#include "ui/lanes/lane_board.h"
#include "ui/panels/compare_panel.h"
#include "ui/panels/inspector.h"
#include "ui/panels/problems_panel.h"
#include "ui/panels/run_panel.h"
#include "ui/plots/layer_panel.h"
#include "ui/plots/time_panel.h"
#include "ui/tree/module_panel.h"

namespace layerlane::ui {
namespace {

constexpr const char* docksSetting = "layout/docks";

}  // namespace

Workspace::Workspace(Workbench& workbench, Document& document, QWidget* parent)
    : QMainWindow(parent),
      advisor_(document),
      modulePanel_(new ModulePanel(document)),
      modules_(addPanel("modules", tr("Modules"), modulePanel_)),
      inspector_(addPanel("inspector", tr("Inspector"), new Inspector(workbench, document))) {
    setWindowFlags(Qt::Widget);
    setContentsMargins(8, 4, 8, 0);
    setDockNestingEnabled(true);
    setAnimated(false);
    setTabPosition(Qt::AllDockWidgetAreas, QTabWidget::North);
    setCorner(Qt::BottomLeftCorner, Qt::LeftDockWidgetArea);
    setCentralWidget(new LaneBoard(document, advisor_));

    const auto addPlots = [this](const char* name, const QString& title, PlotPanel* panel) {
        connect(panel, &PlotPanel::failed, this, &Workspace::failed);
        return addPanel(name, title, panel);
    };
    layers_ = addPlots("per-layer", tr("Per layer"), new LayerPanel(document));
    time_ = addPlots("over-time", tr("Over time"), new TimePanel(workbench, document));
    compare_ = addPanel("compare", tr("Compare"), new ComparePanel(document));
    input_ = addPanel("input", tr("Input and output"), new RunPanel(workbench, document));
    problems_ = addPanel("problems", tr("Problems"), new ProblemsPanel(document, advisor_));
    connect(&advisor_, &Advisor::changed, this, [this] {
        const size_t count = advisor_.advice().problems.size();
        problems_->setWindowTitle(count == 0 ? tr("Problems") : tr("Problems (%1)").arg(count));
    });
}

Workspace::~Workspace() {
    if (isLaidOut_) QSettings().setValue(docksSetting, saveState());
    // Before the advisor, which they use.
    qDeleteAll(docks_);
    delete takeCentralWidget();
}

QDockWidget* Workspace::addPanel(const char* name, const QString& title, QWidget* panel) {
    auto* dock = named(new QDockWidget(title, this), name);
    dock->setWidget(panel);
    docks_ << dock;
    return dock;
}

void Workspace::showEvent(QShowEvent* event) {
    QMainWindow::showEvent(event);
    if (std::exchange(isLaidOut_, true)) return;
    // Only now is there a size to share out.
    resetLayout();
    restoreState(QSettings().value(docksSetting).toByteArray());
    dressTitles();
}

void Workspace::resetLayout() {
    for (QDockWidget* dock : std::as_const(docks_)) {
        dock->setFloating(false);
        removeDockWidget(dock);
    }
    addDockWidget(Qt::LeftDockWidgetArea, modules_);
    splitDockWidget(modules_, inspector_, Qt::Vertical);
    addDockWidget(Qt::BottomDockWidgetArea, layers_);
    splitDockWidget(layers_, input_, Qt::Vertical);
    splitDockWidget(input_, problems_, Qt::Horizontal);
    tabifyDockWidget(layers_, time_);
    tabifyDockWidget(time_, compare_);
    for (QDockWidget* dock : std::as_const(docks_)) dock->show();
    layers_->raise();
    dressTitles();

    const auto across = [this](int percent) { return width() * percent / 100; };
    const auto down = [this](int percent) { return height() * percent / 100; };
    // With room for all of the tree's columns, where that leaves the lanes enough.
    const int tree = width() > 100 * fontMetrics().height() ? 36 : 31;
    resizeDocks({modules_, input_, problems_}, {across(tree), across(70 - tree), across(28)}, Qt::Horizontal);
    resizeDocks({modules_, inspector_, layers_, input_}, {down(64), down(36), down(42), down(17)},
                Qt::Vertical);
}

void Workspace::setUnlocked(bool unlocked) {
    isUnlocked_ = unlocked;
    dressTitles();
}

void Workspace::dressTitles() {
    for (QDockWidget* dock : std::as_const(docks_)) {
        delete dock->titleBarWidget();
        dock->setTitleBarWidget(nullptr);
        const bool isMovable = isUnlocked_ || dock->isFloating();
        dock->setFeatures(isMovable ? QDockWidget::DockWidgetClosable | QDockWidget::DockWidgetMovable |
                                          QDockWidget::DockWidgetFloatable
                                    : QDockWidget::DockWidgetClosable);
        if (isMovable) continue;
        auto* bar = new QWidget;
        auto* line = new QHBoxLayout(bar);
        line->setContentsMargins({});
        // A tab names its panel, and these two begin with controls that do.
        if (tabifiedDockWidgets(dock).isEmpty() && dock != modules_ && dock != input_) {
            QLabel* title = headingLabel(dock->windowTitle());
            connect(dock, &QWidget::windowTitleChanged, title, &QLabel::setText);
            line->setContentsMargins(2, 4, 0, 6);
            line->addWidget(title);
        }
        dock->setTitleBarWidget(bar);
    }
}

void Workspace::focusFilter() {
    modules_->show();
    modules_->raise();
    modulePanel_->focusFilter();
}

}  // namespace layerlane::ui
