#include "ui/workspace.h"

#include <QSettings>
#include <QTabWidget>

#include "ui/conversation/conversation_panel.h"
#include "ui/lanes/lane_board.h"
#include "ui/panels/compare_panel.h"
#include "ui/panels/inspector.h"
#include "ui/panels/problems_panel.h"
#include "ui/panels/run_panel.h"
#include "ui/panels/speedups_panel.h"
#include "ui/plots/layer_panel.h"
#include "ui/plots/quality_panel.h"
#include "ui/plots/time_panel.h"
#include "ui/tree/module_panel.h"

namespace layerlane::ui {

Workspace::Workspace(Workbench& workbench, Document& document, QWidget* parent)
    : QMainWindow(parent),
      advisor_(document),
      modulePanel_(new ModulePanel(document)),
      modules_(addPanel("modules", tr("Modules"), modulePanel_)),
      inspector_(addPanel("inspector", tr("Inspector"), new Inspector(workbench, document))),
      canRun_(document.model().whyItCannotRun.empty()) {
    setWindowFlags(Qt::Widget);
    setContentsMargins(8, 4, 8, 0);
    setDockNestingEnabled(true);
    setAnimated(false);
    setTabPosition(Qt::AllDockWidgetAreas, QTabWidget::North);
    setCorner(Qt::BottomLeftCorner, Qt::LeftDockWidgetArea);
    setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);
    setCentralWidget(new LaneBoard(document, advisor_));

    const auto addPlots = [this](const char* name, const QString& title, PlotPanel* panel) {
        connect(panel, &PlotPanel::failed, this, &Workspace::failed);
        return addPanel(name, title, panel);
    };
    layers_ = addPlots("per-layer", tr("Per layer"), new LayerPanel(document));
    time_ = addPlots("over-time", tr("Over time"), new TimePanel(workbench, document));
    if (document.model().task == Task::ContinueText) {
        auto* quality = new QualityPanel(workbench, document);
        connect(quality, &QualityPanel::mixChosen, this, &Workspace::mixChosen);
        quality_ = addPlots("quality", tr("Quality"), quality);
    }
    compare_ = addPanel("compare", tr("Compare"), new ComparePanel(document));
    speedups_ = addPanel("speed-ups", tr("Speed-ups"), new SpeedupsPanel(workbench, document));
    input_ = addPanel("input", document.converses() ? tr("Sample runs") : tr("Input and output"),
                      new RunPanel(workbench, document));
    if (document.converses()) {
        conversation_ =
            addPanel("conversation", tr("Conversation"), new ConversationPanel(workbench, document));
        connect(&workbench, &Workbench::runStarted, input_, &QWidget::raise);
    }
    problems_ = addPanel("problems", tr("Problems"), new ProblemsPanel(document, advisor_));
    connect(&advisor_, &Advisor::changed, this, [this] {
        const size_t count = advisor_.advice().problems.size();
        problems_->setWindowTitle(count == 0 ? tr("Problems") : tr("Problems (%1)").arg(count));
    });
}

Workspace::~Workspace() {
    // A layout of another number of panels would leave one without a place.
    if (!layoutName_.isEmpty()) QSettings().setValue(layoutName_, saveState(static_cast<int>(docks_.size())));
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
    if (!layoutName_.isEmpty()) return;
    // Only now is there a size to share out.
    resetLayout();
    restoreState(QSettings().value(layoutName_).toByteArray(), static_cast<int>(docks_.size()));
    dressTitles();
    // Later, since the workspace is disabled until the model has opened.
    if (conversation_ != nullptr)
        QMetaObject::invokeMethod(
            this, [this] { conversation_->widget()->setFocus(); }, Qt::QueuedConnection);
}

bool Workspace::isWide() const {
    return width() > 100 * fontMetrics().height();
}

QString Workspace::nameOfLayout() const {
    if (conversation_ == nullptr)
        return canRun_ ? QStringLiteral("layout/docks") : QStringLiteral("layout/planning");
    return isWide() ? QStringLiteral("layout/wide-conversation") : QStringLiteral("layout/conversation");
}

void Workspace::resetLayout() {
    layoutName_ = nameOfLayout();
    for (QDockWidget* dock : std::as_const(docks_)) {
        dock->setFloating(false);
        removeDockWidget(dock);
    }
    if (conversation_ != nullptr) {
        layOutForConversation();
    } else {
        layOutForSamples();
    }
}

void Workspace::tabifyPlots() {
    for (QDockWidget* dock : {time_, quality_, compare_, speedups_}) {
        if (dock != nullptr) tabifyDockWidget(layers_, dock);
    }
}

void Workspace::layOutForSamples() {
    addDockWidget(Qt::LeftDockWidgetArea, modules_);
    splitDockWidget(modules_, inspector_, Qt::Vertical);
    addDockWidget(Qt::BottomDockWidgetArea, layers_);
    splitDockWidget(layers_, input_, Qt::Vertical);
    splitDockWidget(input_, problems_, Qt::Horizontal);
    tabifyPlots();
    showAll({layers_});

    // With room for all of the tree's columns, where that leaves the lanes enough.
    const int tree = isWide() ? 36 : 31;
    share(Qt::Horizontal, {{modules_, tree}, {input_, 70 - tree}, {problems_, 28}});
    // A model that cannot run has no output to show.
    const int output = !canRun_ ? 13 : isWide() ? 28 : 22;
    share(Qt::Vertical, {{modules_, 64}, {inspector_, 36}, {layers_, 37}, {input_, output}});
}

void Workspace::layOutForConversation() {
    addDockWidget(Qt::RightDockWidgetArea, conversation_);
    addDockWidget(Qt::BottomDockWidgetArea, layers_);
    splitDockWidget(layers_, problems_, Qt::Vertical);
    tabifyDockWidget(problems_, input_);
    tabifyPlots();
    if (isWide()) {
        addDockWidget(Qt::LeftDockWidgetArea, modules_);
        splitDockWidget(modules_, inspector_, Qt::Vertical);
    } else {
        // Apart, so that a module can be chosen in one and seen in the other.
        tabifyDockWidget(conversation_, modules_);
        tabifyDockWidget(speedups_, inspector_);
    }
    showAll({layers_, problems_, conversation_});

    share(Qt::Horizontal, {{conversation_, isWide() ? 29 : 35}});
    share(Qt::Vertical, {{layers_, 42}, {problems_, 16}});
    if (!isWide()) return;
    share(Qt::Horizontal, {{modules_, 24}});
    share(Qt::Vertical, {{modules_, 64}, {inspector_, 36}});
}

void Workspace::showAll(std::initializer_list<QDockWidget*> onTop) {
    for (QDockWidget* dock : std::as_const(docks_)) dock->show();
    for (QDockWidget* dock : onTop) dock->raise();
    dressTitles();
}

void Workspace::share(Qt::Orientation direction,
                      std::initializer_list<std::pair<QDockWidget*, int>> percents) {
    QList<QDockWidget*> docks;
    QList<int> sizes;
    for (const auto& [dock, percent] : percents) {
        docks << dock;
        sizes << (direction == Qt::Horizontal ? width() : height()) * percent / 100;
    }
    resizeDocks(docks, sizes, direction);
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
        // A tab names its panel, and these begin with controls that do.
        if (tabifiedDockWidgets(dock).isEmpty() && dock != modules_ && dock != input_ &&
            dock != conversation_) {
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
