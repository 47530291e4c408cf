#pragma once

#include <QAbstractButton>
#include <QAction>
#include <QApplication>
#include <QLineEdit>
#include <QMenu>
#include <QPlainTextEdit>
#include <QSpinBox>

#include "core/base/platform/temporary_folder.h"
#include "tests/support/testing.h"
#include "tests/support/watched_window.h"
#include "ui/common/text.h"
#include "ui/lanes/lane_view.h"
#include "ui/plots/layer_plot.h"
#include "ui/tree/module_tree.h"

namespace layerlane::test {

inline QString pathOf(const std::filesystem::path& path) {
    return ui::toQt(utf8(path));
}

/// A real window with a real engine, worked through the events that a person's mouse and keys would make.
class WindowDriver {
public:
    static constexpr int patience = 120000;

    explicit WindowDriver(const ui::EngineCommand& engine = ui::EngineCommand::standard());

    const TemporaryFolder folder;
    WatchedWindow window;

    ui::Document& document() const { return *window.workbench().document(); }
    ModuleId id(const std::string& path) const {
        return document().outline().find(path).value_or(rootModule);
    }
    ui::ModuleIds ids(const std::vector<std::string>& paths);
    std::string banner() const { return find<ui::Banner>("banner")->text().toStdString(); }
    QString output() const { return find<QPlainTextEdit>("output")->toPlainText(); }
    QString label(const QString& name) const { return find<QLabel>(name)->text(); }
    QString undoText() const { return find<QAction>("undo")->text(); }
    QString file(const std::string& name) const { return pathOf(folder.path() / name); }
    /// Throws unless one is running: a signal sent to process 0 would reach the whole process group.
    qint64 engineProcess() const;

    template <typename Part>
    Part* find(const QString& name = {}) const {
        auto* found = window.findChild<Part*>(name);
        if (found == nullptr) throw Error("The window has no such part: " + name.toStdString());
        return found;
    }
    /// A visible one; or null.
    QAbstractButton* button(const QString& text) const;

    bool waitUntilIdle();
    bool open(const QString& model);
    /// A project for a test model of twelve tiny layers, or for `model`, all on the CPU unless `change` says
    /// otherwise.
    bool openTiny(const std::function<void(Project&)>& change = {},
                  const std::filesystem::path& model = fixture("models/smollm2"));
    bool run(int newTokens);
    /// One that lasts until it is stopped. True once it is generating.
    bool startEndlessRun();

    void press(const QKeySequence& keys);
    static void click(QWidget* widget);
    /// Replaces the field's text.
    static void type(QWidget* field, const QString& text);
    /// From the menu bar down, by the start of each entry's text.
    bool pick(const QStringList& path);
    /// Clicks the entry of the open menu that starts with the text.
    static bool chooseFromMenu(const QString& text);
    /// The same for the menu that a button opens.
    static void chooseFromButton(QWidget* button, const QString& text);
    static void openContextMenu(QWidget* widget);
    /// Types into the dialog that is open, or that opens next, and presses Enter.
    void answerDialog(const QString& text);
    void showPanel(const QString& title) const;

    void clickInTree(const std::string& path, Qt::KeyboardModifiers modifiers = {}) const;
    ui::LaneView* lane(const QString& key) const { return find<ui::LaneView>("lane-" + key); }
    ui::CardList* cardsOn(const QString& key) const { return lane(key)->findChild<ui::CardList*>(); }
    QStringList titlesOn(const QString& key) const;

    // The offscreen platform carries no drags, so these send the window the events that one would.
    void dragSelectionOver(const QString& key);
    void dragAway();
    void dropSelectionOn(const QString& key);
    void dropCache(Lane from, const QString& key);
    void dropFile(const QString& path);

    /// The bars that have a part of that name.
    QList<int> barsWith(const QString& plot, const QString& series) const;

private:
    void drag(const QMimeData& data, const QPoint& point, bool drops);
    void dragSelection(const QString& key, bool drops);
};

}  // namespace layerlane::test

#define EVENTUALLY(condition) QTRY_VERIFY_WITH_TIMEOUT(condition, layerlane::test::WindowDriver::patience)
