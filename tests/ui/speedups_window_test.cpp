#include <QAbstractItemView>
#include <QCheckBox>
#include <QComboBox>

#include "tests/ui/window_driver.h"
#include "ui/plots/expert_plot.h"
#include "ui/state/chosen_threads.h"

namespace layerlane::test {

class SpeedupsWindowTest : public QObject {
    Q_OBJECT

    static void choose(WindowDriver& user, const char* box, const QString& text) {
        auto* choices = user.find<QComboBox>(box);
        choices->showPopup();
        choices->view()->setCurrentIndex(
            choices->model()->index(choices->findText(text, Qt::MatchStartsWith), 0));
        QTest::keyClick(choices->view(), Qt::Key_Return);
    }

private slots:
    void cleanup() { ui::rememberThreads({}, 0); }

    void packingIsTurnedOffAndUndone() {
        WindowDriver user;
        QVERIFY(user.openTiny([](Project& project) { project.model = {.dtype = "bfloat16"}; }));
        user.showPanel("Speed-ups");
        EVENTUALLY(user.label("pack-note").contains("of bf16 is kept in"));
        const int64_t packed = user.document().fit().lanes().at(Lane::cpu()).weights;
        choose(user, "pack", "Off");
        EVENTUALLY(user.label("pack-note") == "Off.");
        QCOMPARE_GT(user.document().fit().lanes().at(Lane::cpu()).weights, packed);
        QVERIFY(user.pick({"Plan", "Undo"}));
        QCOMPARE(user.document().fit().lanes().at(Lane::cpu()).weights, packed);
        EVENTUALLY(user.find<QComboBox>("pack")->currentText() == "Where it pays");
    }

    void aDraftGetsItsPlaceAndLeavesTheOutputAlone() {
        WindowDriver user;
        QVERIFY(user.openTiny() && user.run(12));
        const QString plain = user.output();
        user.showPanel("Speed-ups");
        choose(user, "drafts", "From a smaller model");
        user.answerDialog(pathOf(fixture("models/llama")));
        QVERIFY(user.waitUntilIdle() && user.banner().empty());
        user.clickInTree("draft");
        user.dropSelectionOn("disk");
        QCOMPARE(user.document().layout().laneKeyOf(user.id("draft")), "disk");
        QVERIFY(user.run(12));
        QCOMPARE(user.output(), plain);
        user.showPanel("Speed-ups");
        EVENTUALLY(user.label("drafts-note")
                       .contains(QRegularExpression("from the draft.*(were right|worth checking)")));

        choose(user, "drafts", "Off");
        QVERIFY(user.waitUntilIdle() && user.banner().empty() && !user.document().outline().draft());
        QCOMPARE(user.document().workload().speedups.draft, DraftChoice::Off);
    }

    void theHeatMapAndThePanelShowHits() {
        WindowDriver user;
        const auto onDisk = [](Project& project) { project.active().plan = {{"", Placement::disk()}}; };
        QVERIFY(user.openTiny(onDisk, fixture("models/mixtral")) && user.run(5));
        user.showPanel("Per layer");
        auto* plot = user.find<ui::ExpertPlot>("expert-plot");
        EVENTUALLY(
            plot->describeAt(QPointF(plot->xAxis->coordToPixel(1), plot->yAxis->coordToPixel(2)).toPoint())
                .contains("found in the cache"));
        user.showPanel("Speed-ups");
        EVENTUALLY(user.label("expert-cache-note").contains("100% of the choices among those were hits"));
        QTest::keyClick(user.find<QCheckBox>("expert-cache"), Qt::Key_Space);
        QVERIFY(user.run(5));
        QCOMPARE_GT(user.document().measurement()->routing.misses().at(1).at(2), 0);
    }

    void theExpertsAreCountedWhileARunGoesOn() {
        WindowDriver user;
        QVERIFY(user.openTiny([](Project& project) { project.workload.repeats = Workload::mostRepeats; },
                              fixture("models/mixtral")));
        user.click(user.button("Run"));
        EVENTUALLY(user.document().measurement() != nullptr &&
                   !user.document().measurement()->routing.isEmpty());
        QVERIFY(!user.document().measurement()->result);
    }

    void promptsAreSentToAGpuFromTheMenu() {
        WindowDriver user;
        QVERIFY(user.openTiny([](Project& project) { project.machine.simulatedGpus = {gibibyte}; }));
        user.clickInTree("model.layers.3");
        QVERIFY(user.pick({"Modules", "Stream to GPU 0 for Prompts"}));
        QCOMPARE(user.document().layout()[user.id("model.layers.3")],
                 Placement::cpu().withPromptsOn(Lane::gpu(0)));
        user.showPanel("Speed-ups");
        EVENTUALLY(user.label("prompts-note").contains("go to GPU 0 for a prompt"));
    }

    void theThreadsAreSetForThisComputer() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        user.showPanel("Speed-ups");
        user.type(user.find<QSpinBox>("threads"), "3");
        QTest::keyClick(user.find<QSpinBox>("threads"), Qt::Key_Return);
        QVERIFY(user.waitUntilIdle() && user.run(3));
        user.showPanel("Speed-ups");
        EVENTUALLY(user.label("threads-note") == "The run took 3.");
        QCOMPARE(user.find<QSpinBox>("threads")->value(), 3);
    }
};

LAYERLANE_SUITE(SpeedupsWindowTest)

}  // namespace layerlane::test

#include "speedups_window_test.moc"
