#include <QAbstractItemView>
#include <QAccessible>
#include <QComboBox>
#include <QHeaderView>
#include <QScrollBar>
#include <QTextBrowser>

#include "tests/ui/window_driver.h"
#include "ui/common/theme.h"

namespace layerlane::test {

class MannersTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void aDroppedFileOpensAndIsRemembered() {
        WindowDriver user;
        user.dropFile(pathOf(fixture("models/gpt2")));
        QVERIFY(user.waitUntilIdle());
        QCOMPARE(user.document().model().modelType, "gpt2");
        QVERIFY(user.open(pathOf(fixture("models/qwen3"))));
        QVERIFY(user.pick({"File", "Open Recent", pathOf(fixture("models/gpt2"))}) && user.waitUntilIdle());
        QCOMPARE(user.document().model().modelType, "gpt2");
    }

    void aPictureDroppedOnAModelWithTowersIsNotTakenYet() {
        WindowDriver user;
        QVERIFY(user.open(pathOf(fixture("models/gemma3_vl"))));
        user.dropFile(pathOf(fixture("media/colour.png")));
        VERIFY_CONTAINS(user.banner(), "pictures and sounds are not supported yet");
        QCOMPARE(user.document().model().modelType, "gemma3");
    }

    void panelsAreRememberedAndCanBeReset() {
        {
            WindowDriver user;
            QVERIFY(user.openTiny());
            QVERIFY(user.pick({"View", "Inspector"}));
            QVERIFY(user.pick({"View", "Unlock Panels"}));
            QVERIFY(user.find<QDockWidget>("modules")->features().testFlag(QDockWidget::DockWidgetMovable));
        }
        WindowDriver user;
        QVERIFY(user.openTiny());
        QVERIFY(!user.find<QDockWidget>("inspector")->isVisible());
        QVERIFY(user.pick({"View", "Reset Panels"}));
        QVERIFY(user.find<QDockWidget>("inspector")->isVisible());
        QVERIFY(user.window.minimumSizeHint().width() <= 1366 &&
                user.window.minimumSizeHint().height() <= 700);
    }

    void aThemeReachesTheLanesAndPlots() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        const auto lightness = [](QWidget* view) {
            QApplication::processEvents();
            QApplication::processEvents();
            return view->grab().toImage().pixelColor(view->width() - 4, 12).lightness();
        };
        for (const bool isDark : {true, false}) {
            QVERIFY(user.pick({"View", isDark ? "Dark" : "Light"}));
            QCOMPARE(lightness(user.lane("disk")) < 128, isDark);
            QCOMPARE(lightness(user.find<ui::LayerPlot>("latency-plot")) < 128, isDark);
            QCOMPARE(ui::savedTheme(), isDark ? ui::Theme::Dark : ui::Theme::Light);
        }
        QCOMPARE(user.window.windowIcon().pixmap({32, 32}, 2).width(), 64);
    }

    void whateverTakesTheKeyboardHasAName() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        int checked = 0;
        for (auto* part : user.window.findChildren<QWidget*>()) {
            const bool isInner =
                qobject_cast<QAbstractSpinBox*>(part->parent()) != nullptr || part->window() != &user.window;
            if (isInner || (part->focusPolicy() & Qt::TabFocus) == 0 ||
                qobject_cast<QTabBar*>(part) != nullptr || !part->isVisible())
                continue;
            QVERIFY2(!QAccessible::queryAccessibleInterface(part)->text(QAccessible::Name).isEmpty(),
                     part->metaObject()->className());
            ++checked;
        }
        QCOMPARE_GT(checked, 25);
    }

    void markupInANameStaysText() {
        WindowDriver user;
        const std::filesystem::path model = user.folder.path() / "<b>bold&";
        std::filesystem::rename(copyOfModel("smollm2", user.folder.path()), model);
        QVERIFY(user.openTiny([](Project& project) { project.active().name = "<i>a & b"; }, model));
        QVERIFY(user.find<QTextBrowser>()->toPlainText().startsWith("<b>bold&"));
        QCOMPARE(user.find<QAction>("plan")->iconText().trimmed(), "Plan: <i>a && b");
        for (const auto* label : user.window.findChildren<QLabel*>())
            QCOMPARE(label->textFormat(), Qt::PlainText);
    }
};

LAYERLANE_SUITE(MannersTest)

}  // namespace layerlane::test

#include "manners_test.moc"
