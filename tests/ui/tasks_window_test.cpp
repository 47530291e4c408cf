#include <QCheckBox>
#include <QToolBar>
#include <QTreeWidget>

#include "tests/engine/command_line.h"
#include "tests/ui/window_driver.h"
#include "ui/plots/expert_plot.h"

namespace layerlane::test {

class TasksWindowTest : public QObject {
    Q_OBJECT

    static bool runOnce(WindowDriver& user) {
        user.press(QKeySequence("Ctrl+R"));
        return user.waitUntilIdle() && user.banner().empty();
    }

private Q_SLOTS:
    void aPictureModelRunsAtOnceAndTakesFiles() {
        WindowDriver user;
        QVERIFY(user.open(pathOf(fixture("models/vit"))) && runOnce(user));
        const QString builtIn = user.output();
        for (const char* label : {"sad (", "calm (", "glad ("})
            QVERIFY2(builtIn.contains(label), qPrintable(builtIn));
        EVENTUALLY(user.label("measured").contains("per pass"));

        user.click(user.find<QWidget>("add-sample"));
        user.answerDialog(pathOf(fixture("hub/clock.png")));
        QVERIFY(runOnce(user));
        QVERIFY(user.output() != builtIn);
        user.document().saveAs(user.file("pictures.layerlane"));
        QVERIFY(user.open(user.file("pictures.layerlane")));
        QVERIFY(user.find<QPlainTextEdit>("prompt")->toPlainText().endsWith("hub/clock.png"));
        user.click(user.find<QWidget>("remove-sample"));
        QVERIFY(runOnce(user));
        QCOMPARE(user.output(), builtIn);
    }

    void aRunSaysHowItDecodedAndWhyItStopped() {
        WindowDriver user;
        QVERIFY(user.openTiny() && user.run(4));
        EVENTUALLY(user.label("decoding") == "Stopped at the limit of new tokens. Decoded greedily.");
        QVERIFY(user.find<QLabel>("decoding")->isVisible());
    }

    void fusingIsAStepOfUndoAndShowsInCompare() {
        WindowDriver user;
        QVERIFY(user.openTiny() && user.run(4));
        const QString plain = user.output();
        user.press(QKeySequence("Ctrl+D"));
        QVERIFY(user.pick({"Plan", "Fuse"}));
        QCOMPARE(user.undoText(), "Undo Fuse");
        QVERIFY(user.pick({"Run", "Run"}) && user.waitUntilIdle());
        QCOMPARE(user.output(), plain);
        user.showPanel("Compare");
        const auto* plans = user.find<QTreeWidget>("plans");
        EVENTUALLY(plans->topLevelItemCount() == 2 && plans->topLevelItem(0)->text(4).endsWith("measured"));
        QCOMPARE(plans->topLevelItem(1)->text(0), "plan 2 (fused)");
        user.document().saveAs(user.file("fused.layerlane"));
        const NamedPlan saved = Project::load(ui::toPath(user.file("fused.layerlane"))).active();
        QVERIFY(saved.fused && saved.result["fused"] == true);

        QVERIFY(user.pick({"Plan", "Undo"}));
        QVERIFY(!user.find<QAction>("fuse")->isChecked());
        EVENTUALLY(plans->topLevelItem(1)->text(3) == "not run");
        QVERIFY(user.pick({"Run", "Run"}) && user.waitUntilIdle());
        QCOMPARE(user.banner(), "");
        QVERIFY(!user.document().measurement()->result.value_or(RunResult{.fused = true}).fused);
    }

    void aFusedPlanShowsTheFitThatTheCommandLineGives() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        const auto needed = [&] { return user.document().fit().lanes().at(Lane::cpu()).total(); };
        const int64_t unfused = needed();
        QVERIFY(user.pick({"Plan", "Fuse"}));
        QVERIFY(needed() != unfused);
        user.document().saveAs(user.file("fused.layerlane"));
        const Json planned = CommandLine(user.folder.path(), "plan fused.layerlane --json").finish().json();
        COMPARE_JSON(planned["lanes"]["cpu"]["needed_bytes"], needed());
    }

    void aModelThatCannotFuseSaysWhy() {
        WindowDriver user;
        QVERIFY(user.openTiny({}, fixture("models/gpt2")));
        QVERIFY(!user.find<QAction>("fuse")->isEnabled());
        QVERIFY(user.find<QAction>("fuse")->toolTip().contains("nothing left to fuse"));
    }

    void theHeatMapCountsAndSelectsExperts() {
        WindowDriver user;
        QVERIFY(user.openTiny({}, fixture("models/mixtral")) && user.run(5));
        user.showPanel("Per layer");
        auto* plot = user.find<ui::ExpertPlot>("expert-plot");
        const auto cell = [&] {
            return QPointF(plot->xAxis->coordToPixel(1), plot->yAxis->coordToPixel(2)).toPoint();
        };
        const int64_t count = user.document().workload().routing.counts().at(1).at(2);
        EVENTUALLY(plot->describeAt(cell()).startsWith(
            QString("model.layers.1.mlp.experts.2\nChosen %1 times").arg(count)));
        QTest::mouseClick(plot, Qt::LeftButton, {}, cell());
        QCOMPARE(user.document().selection(), user.ids({"model.layers.1.mlp.experts.2"}));
    }

    void theChatFormatNeedsATemplate() {
        WindowDriver user;
        QVERIFY(user.open("demo"));
        user.click(user.find<QWidget>("run-settings"));
        QWidget* dialog = QApplication::activeModalWidget();
        QTest::keyClick(dialog->findChild<QCheckBox*>("chat"), Qt::Key_Space);
        QTest::keyClick(dialog, Qt::Key_Escape);
        QVERIFY(!runOnce(user));
        VERIFY_CONTAINS(user.banner(), "no chat template");
    }
};

LAYERLANE_SUITE(TasksWindowTest)

}  // namespace layerlane::test

#include "tasks_window_test.moc"
