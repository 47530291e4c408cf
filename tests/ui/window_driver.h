#pragma once

#include <QAction>
#include <QApplication>
#include <QDropEvent>
#include <QLineEdit>
#include <QMenu>
#include <QPlainTextEdit>
#include <QSpinBox>
#include <QWindow>

#include "tests/support/testing.h"
#include "ui/common/module_drag.h"
#include "ui/lanes/lane_view.h"
#include "ui/main_window.h"
#include "ui/tree/module_tree.h"

namespace layerlane::test {

/// A real window with a real engine, worked as a person would.
class WindowDriver {
public:
    explicit WindowDriver(const ui::EngineCommand& engine = ui::EngineCommand::standard()) : window(engine) {
        window.show();
    }

    ui::MainWindow window;

    ui::Document& document() { return *window.workbench().document(); }
    ModuleId id(const std::string& path) { return document().outline().find(path).value_or(rootModule); }
    std::string banner() const { return find<ui::Banner>()->text().toStdString(); }
    QString output() const { return find<QPlainTextEdit>("output")->toPlainText(); }

    template <typename Widget>
    Widget* find(const QString& name = {}) const {
        auto* found = window.findChild<Widget*>(name);
        if (found == nullptr) throw Error("The window has no such part: " + name.toStdString());
        return found;
    }

    bool waitUntilIdle() {
        return QTest::qWaitFor([this] { return !window.workbench().isBusy(); }, patienceMilliseconds);
    }

    bool open(const QString& model) {
        window.open(model);
        return waitUntilIdle() && window.workbench().document() != nullptr;
    }

    void trigger(const QString& action) const { find<QAction>(action)->trigger(); }

    bool run(int newTokens) {
        find<QSpinBox>("new-tokens")->setValue(newTokens);
        trigger("run");
        return waitUntilIdle();
    }

    void clickInTree(const std::string& path) {
        auto* tree = find<ui::ModuleTree>();
        tree->scrollTo(tree->indexOf(id(path)));
        QTest::mouseClick(tree->viewport(), Qt::LeftButton, {},
                          tree->visualRect(tree->indexOf(id(path))).center());
    }

    ui::CardList* cardsOn(const QString& lane) const {
        return find<ui::LaneView>("lane-" + lane)->findChild<ui::CardList*>();
    }

    QStringList titlesOn(const QString& lane) const {
        QStringList titles;
        for (int row = 0; row < cardsOn(lane)->count(); ++row) titles << cardsOn(lane)->item(row)->text();
        return titles;
    }

    /// The offscreen platform carries no drags, so this sends the events with which a drag ends.
    void dropSelectionOn(const QString& lane) {
        const std::unique_ptr<QMimeData> data(
            ui::encodeModules(document().outline(), document().selection()));
        const QPoint point = cardsOn(lane)->mapTo(&window, QPoint(5, 5));
        QDragEnterEvent enter(point, Qt::MoveAction, data.get(), Qt::LeftButton, {});
        QApplication::sendEvent(window.windowHandle(), &enter);
        QDropEvent drop(point, Qt::MoveAction, data.get(), Qt::LeftButton, {});
        QApplication::sendEvent(window.windowHandle(), &drop);
    }

    /// Triggers the entry of the open menu that starts with the text.
    static bool chooseFromMenu(const QString& text) {
        auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
        for (QAction* action : menu != nullptr ? menu->actions() : QList<QAction*>()) {
            if (!action->text().startsWith(text)) continue;
            action->trigger();
            return menu->close();
        }
        return false;
    }

    /// Types into the dialog that is open, or that opens next, and presses Enter.
    void answerDialog(const QString& text) {
        QMetaObject::invokeMethod(
            &window,
            [text] {
                QWidget* dialog = QApplication::activeModalWidget();
                auto* field = dialog->findChild<QLineEdit*>();
                field->setText(text);
                QTest::keyClick(field, Qt::Key_Return);
            },
            Qt::QueuedConnection);
    }

    static constexpr int patienceMilliseconds = 120000;
};

}  // namespace layerlane::test
