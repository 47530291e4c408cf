#include <QClipboard>

#include "tests/ui/window_driver.h"

namespace layerlane::test {

class GraphsWindowTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void aDroppedGraphIsPlacedRunPlottedAndVerified() {
        WindowDriver user;
        user.dropFile(pathOf(fixture("graphs/dinov2/model.pt2")));
        QVERIFY(user.waitUntilIdle());
        QCOMPARE(user.banner(), "");
        user.clickInTree("encoder.layer.1");
        user.dropSelectionOn("disk");
        QVERIFY(user.pick({"Run", "Run"}) && user.waitUntilIdle());
        // 24 pixels make six patches each way, and one token more stands for the picture. A plain export
        // is not known to be right for a single row, so there are two.
        VERIFY_CONTAINS(user.output().toStdString(), "last_hidden_state: float32 [2, 37, 16]");
        user.showPanel("Per layer");
        EVENTUALLY(user.barsWith("latency-plot", "Disk wait").size() == 1);

        user.showPanel("Input and output");
        user.click(user.find<QWidget>("add-sample"));
        user.answerDialog(pathOf(fixture("graphs/dinov2/inputs.safetensors")));
        QVERIFY(user.pick({"Run", "Run"}) && user.waitUntilIdle());
        VERIFY_CONTAINS(user.output().toStdString(), "last_hidden_state: float32 [3, 37, 16]");
        user.click(user.button("Verify"));
        QVERIFY(user.waitUntilIdle());
        VERIFY_CONTAINS(user.banner(), "Identical");
    }

    void anExportedDecoderGeneratesAndShowsItsCache() {
        WindowDriver user;
        QVERIFY(user.openTiny({}, fixture("graphs/granite")) && user.run(4));
        user.showPanel("Per layer");
        EVENTUALLY(user.barsWith("memory-plot", "KV cache").size() == 2);
    }

    void aGraphThatCannotRunSaysWhereAndIsStillPlanned() {
        WindowDriver user;
        QVERIFY(user.open(pathOf(fixture("graphs/small/custom.pt2"))));
        VERIFY_CONTAINS(user.banner(), "'mine.twice.default' in '1.0'");
        QVERIFY(!user.find<QAction>("run")->isEnabled());
        user.clickInTree("0");
        user.dropSelectionOn("disk");
        QCOMPARE(user.titlesOn("disk").size(), 1);
    }

    void aModelThatIsNotBuiltInShowsItsExportCommand() {
        const TemporaryFolder scratch;
        const ScopedVariables variables({{"LAYERLANE_CACHE", utf8(scratch.path() / "cache")}});
        const std::filesystem::path model = scratch.path() / "my model";
        std::filesystem::copy(fixture("graphs/granite"), model);
        std::filesystem::rename(model / "model.pt2", scratch.path() / "model.pt2");

        WindowDriver user;
        QVERIFY(user.open(pathOf(model)));
        const std::string banner = user.banner();
        QVERIFY(!user.find<QAction>("run")->isEnabled());
        QApplication::clipboard()->clear();
        user.click(user.button("Copy command"));
        EVENTUALLY(!QApplication::clipboard()->text().isEmpty());
        const std::string command = QApplication::clipboard()->text().toStdString();
        VERIFY_CONTAINS(banner, "\n" + command);
        VERIFY_CONTAINS(command, "layerlane_export.py");
        QVERIFY2(command.ends_with(" '" + utf8(model) + "'"), command.c_str());
        QVERIFY(isFile(scratch.path() / "cache/layerlane_export.py"));

        // As the command would.
        std::filesystem::rename(scratch.path() / "model.pt2", model / "model.pt2");
        QVERIFY(user.open(pathOf(model)));
        QCOMPARE(user.banner(), "");
        QVERIFY(user.find<QAction>("run")->isEnabled());
    }
};

LAYERLANE_SUITE(GraphsWindowTest)

}  // namespace layerlane::test

#include "graphs_window_test.moc"
