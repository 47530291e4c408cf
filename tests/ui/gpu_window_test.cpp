#include <QTreeWidget>

#include "tests/support/stand_in_cuda.h"
#include "tests/ui/window_driver.h"

namespace layerlane::test {

/// The window on an engine that finds the stand-in for CUDA.
class GpuWindowTest : public QObject {
    Q_OBJECT

    static ui::EngineCommand standInEngine() { return {StandInCuda::path(), {"serve"}}; }

private Q_SLOTS:
    void init() { SKIP_WITHOUT_STAND_IN(); }

    void aCardThatCannotBeUsedSaysWhyInItsLanesPlaceAndInTheCheck() {
        for (const auto& [machine, message] :
             {std::pair(StandInCuda::oldDriver(), "is 535.247.01 (for CUDA 12.2), and this build needs 580"),
              std::pair(StandInCuda::oldCard(),
                        "Tesla P40 has compute capability 6.1, and this build needs 7.5")}) {
            const StandInCuda cuda(machine);
            WindowDriver user(standInEngine());
            QVERIFY(user.openTiny());
            QVERIFY(user.find<QLabel>("gpu-notice")->isVisible() &&
                    user.document().machine().gpuCount() == 0);
            VERIFY_CONTAINS(user.label("gpu-notice").toStdString(), message);

            QVERIFY(user.pick({"Plan", "Machine", "Check my GPU"}) && user.waitUntilIdle());
            const QTreeWidgetItem* row = user.find<QTreeWidget>("cases")->topLevelItem(0)->child(0);
            QCOMPARE(row->text(1), "failed");
            VERIFY_CONTAINS(row->text(2).toStdString(), message);
        }
    }

    void afterAFatalErrorTheNextRunWorks() {
        const TemporaryFolder folder;
        const std::filesystem::path fuse = folder.path() / "fuse";
        const StandInCuda cuda(Json{{"fails_while_there_is", utf8(fuse)}});
        WindowDriver user(standInEngine());
        QVERIFY(user.openTiny([](Project& project) { project.active().plan = {{"", Placement::gpu(0)}}; }));
        QVERIFY(!user.find<QLabel>("gpu-notice")->isVisible());
        writeTextFile(fuse, "");
        user.run(3);
        VERIFY_CONTAINS(user.banner(), "CUDA cannot recover: an illegal memory access was encountered.");
        VERIFY_CONTAINS(user.banner(), "Your plan is kept");

        QVERIFY(user.run(3));
        QCOMPARE(user.banner(), "");
        QVERIFY(!user.barsWith("latency-plot", "Compute on GPU 0").isEmpty());
    }

    void profilingCanBeSwitchedOff() {
        WindowDriver user;
        QVERIFY(user.openTiny() && user.pick({"Run", "Measure Each Layer"}) && user.run(3));
        const Measurement* run = user.document().measurement();
        QVERIFY(run != nullptr && run->profile.isEmpty() && run->secondsPerToken() > 0);
        QVERIFY(user.pick({"Run", "Measure Each Layer"}) && user.run(3));
        QVERIFY(!user.document().measurement()->profile.isEmpty());
    }
};

LAYERLANE_SUITE(GpuWindowTest)

}  // namespace layerlane::test

#include "gpu_window_test.moc"
