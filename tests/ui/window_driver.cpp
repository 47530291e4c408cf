#include "tests/ui/window_driver.h"

#include <QDropEvent>
#include <QMenuBar>
#include <QTabBar>
#include <QWindow>

#include "ui/placing/module_drag.h"

namespace layerlane::test {
namespace {

QAction* entryOf(const QWidget* menu, const QString& text) {
    for (QAction* action : menu != nullptr ? menu->actions() : QList<QAction*>()) {
        if (action->isVisible() && action->text().remove('&').startsWith(text)) return action;
    }
    return nullptr;
}

}  // namespace

WindowDriver::WindowDriver(const ui::EngineCommand& engine) : window(engine) {
    window.resize(1366, 740);
    window.show();
}

ui::ModuleIds WindowDriver::ids(const std::vector<std::string>& paths) {
    ui::ModuleIds modules(paths.size());
    std::ranges::transform(paths, modules.begin(), [this](const std::string& path) { return id(path); });
    return modules;
}

QAbstractButton* WindowDriver::button(const QString& text) const {
    for (auto* each : window.findChildren<QAbstractButton*>()) {
        if (each->isVisible() && each->text().remove('&').startsWith(text)) return each;
    }
    return nullptr;
}

qint64 WindowDriver::engineProcess() const {
    QApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
    for (const QProcess* process : window.workbench().findChildren<QProcess*>()) {
        if (process->processId() > 0) return process->processId();
    }
    throw Error("No engine is running.");
}

bool WindowDriver::waitUntilIdle() {
    QApplication::processEvents();
    const bool isIdle = QTest::qWaitFor([this] { return !window.workbench().isBusy(); }, patience);
    QApplication::processEvents();
    return isIdle;
}

bool WindowDriver::open(const QString& model) {
    window.open(model);
    return waitUntilIdle() && window.workbench().document() != nullptr;
}

bool WindowDriver::openTiny(const std::function<void(Project&)>& change, const std::filesystem::path& model) {
    Project project = Project::fromArgument(utf8(model));
    project.workload.inputIds = {1, 2, 3};
    project.active().plan = {{"", Placement::cpu()}};
    if (change) change(project);
    project.save(folder.path() / "tiny.layerlane");
    return open(file("tiny.layerlane"));
}

bool WindowDriver::run(int newTokens) {
    type(find<QSpinBox>("new-tokens"), QString::number(newTokens));
    press(Qt::Key_F5);
    return waitUntilIdle();
}

bool WindowDriver::startEndlessRun() {
    Workload workload = document().workload();
    workload.repeats = Workload::mostRepeats;
    document().setWorkload(workload);
    click(button("Run"));
    return QTest::qWaitFor([this] { return label("stage").startsWith("Generating") && !output().isEmpty(); },
                           patience);
}

void WindowDriver::press(const QKeySequence& keys) {
    window.activateWindow();
    if (QTest::qWaitForWindowActive(&window))
        QTest::keySequence(window.focusWidget() != nullptr ? window.focusWidget() : &window, keys);
}

void WindowDriver::click(QWidget* widget) {
    if (widget == nullptr) throw Error("There is nothing to click.");
    QTest::mouseClick(widget, Qt::LeftButton, {}, {8, widget->height() / 2});
}

void WindowDriver::type(QWidget* field, const QString& text) {
    field->setFocus();
    QTest::keyClick(field, Qt::Key_A, Qt::ControlModifier);
    QTest::keyClick(field, Qt::Key_Delete);
    QTest::keyClicks(field, text);
}

bool WindowDriver::pick(const QStringList& path) {
    // What an earlier menu left to be done would close this one.
    QApplication::processEvents();
    QMenuBar* bar = window.menuBar();
    QAction* title = entryOf(bar, path.front());
    if (title == nullptr) return false;
    QTest::mouseClick(bar, Qt::LeftButton, {}, bar->actionGeometry(title).center());
    return std::all_of(path.begin() + 1, path.end(), &chooseFromMenu);
}

bool WindowDriver::chooseFromMenu(const QString& text) {
    auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
    QAction* action = entryOf(menu, text);
    if (action == nullptr || !action->isEnabled()) return false;
    const bool opensAnother = action->menu() != nullptr;
    QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(action).center());
    return !opensAnother || QTest::qWaitFor([&] { return QApplication::activePopupWidget() != menu; });
}

void WindowDriver::chooseFromButton(QWidget* button, const QString& text) {
    QTimer::singleShot(0, [text] {
        if (!chooseFromMenu(text)) QApplication::activePopupWidget()->close();
    });
    click(button);
}

void WindowDriver::openContextMenu(QWidget* widget) {
    QContextMenuEvent menuKey(QContextMenuEvent::Keyboard, {}, {});
    QApplication::sendEvent(widget, &menuKey);
}

void WindowDriver::answerDialog(const QString& text) {
    QWidget* dialog = QApplication::activeModalWidget();
    if (dialog == nullptr) {
        QTimer::singleShot(10, &window, [this, text] { answerDialog(text); });
        return;
    }
    auto* field = dialog->findChild<QLineEdit*>();
    field->setText(text);
    QTest::keyClick(field, Qt::Key_Return);
}

void WindowDriver::showPanel(const QString& title) const {
    for (auto* tabs : window.findChildren<QTabBar*>()) {
        for (int index = 0; index < tabs->count() && tabs->isVisible(); ++index) {
            if (tabs->tabText(index) == title)
                QTest::mouseClick(tabs, Qt::LeftButton, {}, tabs->tabRect(index).center());
        }
    }
    QApplication::processEvents();
}

void WindowDriver::clickInTree(const std::string& path, Qt::KeyboardModifiers modifiers) const {
    auto* tree = find<ui::ModuleTree>();
    tree->scrollTo(tree->indexOf(id(path)));
    tree->setFocus();
    QTest::mouseClick(tree->viewport(), Qt::LeftButton, modifiers,
                      tree->visualRect(tree->indexOf(id(path))).center());
}

QStringList WindowDriver::titlesOn(const QString& key) const {
    QStringList titles;
    for (int row = 0; row < cardsOn(key)->count(); ++row) titles << cardsOn(key)->item(row)->text();
    return titles;
}

void WindowDriver::drag(const QMimeData& data, const QPoint& point, bool drops) {
    QDragEnterEvent enter(point, Qt::MoveAction | Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(window.windowHandle(), &enter);
    QDropEvent drop(point, Qt::MoveAction | Qt::CopyAction, &data, Qt::LeftButton, {});
    if (drops) QApplication::sendEvent(window.windowHandle(), &drop);
}

void WindowDriver::dragSelection(const QString& key, bool drops) {
    const std::unique_ptr<QMimeData> data(ui::encodeModules(document().outline(), document().selection()));
    drag(*data, cardsOn(key)->mapTo(&window, QPoint(5, 5)), drops);
}

void WindowDriver::dragSelectionOver(const QString& key) {
    dragSelection(key, false);
}

void WindowDriver::dropSelectionOn(const QString& key) {
    dragSelection(key, true);
}

void WindowDriver::dropCache(Lane from, const QString& key) {
    const std::unique_ptr<QMimeData> data(ui::encodeCache(from));
    drag(*data, cardsOn(key)->mapTo(&window, QPoint(5, 5)), true);
}

void WindowDriver::dragAway() {
    QDragLeaveEvent leave;
    QApplication::sendEvent(window.windowHandle(), &leave);
}

void WindowDriver::dropFile(const QString& path) {
    QMimeData data;
    data.setUrls({QUrl::fromLocalFile(path)});
    drag(data, {window.width() / 2, 150}, true);
}

QList<int> WindowDriver::barsWith(const QString& plot, const QString& series) const {
    QList<int> found;
    auto* view = find<ui::LayerPlot>(plot);
    for (int index = 0; index < view->plottableCount() && !view->content().isPrediction; ++index) {
        const auto* bars = qobject_cast<QCPBars*>(view->plottable(index));
        if (bars == nullptr || bars->name() != series) continue;
        for (const QCPBarsData& bar : *bars->data()) {
            if (bar.value > 0) found << static_cast<int>(bar.key);
        }
    }
    return found;
}

}  // namespace layerlane::test
