#include <QCheckBox>
#include <QComboBox>
#include <QSettings>
#include <QToolTip>

#include "tests/ui/window_driver.h"
#include "ui/plots/memory_plot.h"

namespace layerlane::test {

class PlotsTest : public QObject {
    Q_OBJECT

    static void withEveryLane(Project& project) {
        project.machine = {.budgets = {{Lane::cpu(), 100 * mebibyte}}, .simulatedGpus = {gibibyte}};
        project.active().plan.set("model.layers.1", Placement::cpu(Lane::gpu(0)));
        project.active().plan.set("model.layers.3", Placement::disk());
    }

    static QPoint pointAt(const ui::Plot* plot, double x) {
        return {qRound(plot->xAxis->coordToPixel(x)), plot->axisRect()->center().y()};
    }

    static void scroll(QWidget* plot, const QPoint& at) {
        QWheelEvent wheel(at, plot->mapToGlobal(at), {}, {0, 360}, {}, {}, Qt::NoScrollPhase, false);
        QApplication::sendEvent(plot, &wheel);
    }

    static std::string exported(WindowDriver& user, const QString& panel, const QString& entry,
                                const std::string& name) {
        user.chooseFromButton(user.find<QDockWidget>(panel)->findChild<QWidget*>("export-plot"), entry);
        user.answerDialog(user.file(name));
        const InputFile file(user.folder.path() / name);
        return file.readString(0, file.size());
    }

private Q_SLOTS:
    void init() { QSettings().remove("layout"); }

    void barsArePredictedAndThenMeasuredByPhaseAndDepth() {
        WindowDriver user;
        QVERIFY(user.openTiny(
            [](Project& project) { project.active().plan.set("model.layers.3.mlp", Placement::disk()); }));
        auto* latency = user.find<ui::LayerPlot>("latency-plot");
        EVENTUALLY(latency->content().isPrediction && !latency->content().series.empty());
        QVERIFY(user.run(4));
        EVENTUALLY(user.barsWith("latency-plot", "Disk wait") == QList<int>{4});
        QCOMPARE(latency->content().predicted.size(), 15);
        QCOMPARE(user.barsWith("memory-plot", "KV cache").size(), 12);

        const RunProfile::Entry& head = user.document().measurement()->profile[user.id("lm_head")];
        QCOMPARE(latency->content().series.front().values.back(), head.generation.compute / 3);
        QTest::keyClick(user.find<QComboBox>("phase"), Qt::Key_Down);
        QCOMPARE(latency->content().series.front().values.back(), head.prompt.compute);
        QTest::keyClick(user.find<QComboBox>("depth"), Qt::Key_Down);
        // A block has attention, an MLP and two norms.
        QCOMPARE(latency->content().bars.size(), 3 + 12 * 4);
        QCOMPARE(user.barsWith("latency-plot", "Disk wait"), QList<int>{1 + 3 * 4 + 1});
    }

    void aBarSelectsExplainsAndZooms() {
        WindowDriver user;
        QVERIFY(user.openTiny(&withEveryLane) && user.run(3));
        EVENTUALLY(user.barsWith("latency-plot", "Transfer").contains(2));
        auto* latency = user.find<ui::LayerPlot>("latency-plot");
        latency->replot();
        const QPoint bar = pointAt(latency, 4);
        QTest::mouseClick(latency, Qt::LeftButton, {}, bar);
        QCOMPARE(user.find<ui::ModuleTree>()->currentIndex().data(), "3");
        QVERIFY(user.cardsOn("disk")->item(0)->isSelected());
        QCOMPARE(user.barsWith("memory-plot", "selection"), QList<int>{4});

        QHelpEvent hover(QEvent::ToolTip, bar, latency->mapToGlobal(bar));
        QApplication::sendEvent(latency, &hover);
        QVERIFY(QToolTip::text().contains("model.layers.3") && QToolTip::text().contains("Disk wait: "));

        scroll(latency, bar);
        QCOMPARE_LT(latency->xAxis->range().size(), 8);
        QVERIFY(std::abs(latency->xAxis->pixelToCoord(bar.x()) - 4) < 0.1);
        QTest::mouseDClick(latency, Qt::LeftButton, {}, bar);
        QCOMPARE_GT(latency->xAxis->range().size(), 15);
    }

    void thinnedBarsKeepTheirSpike() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        ui::LayerPlot plot(user.document(), "Many", ui::Unit::Seconds);
        plot.resize(300, 200);
        std::vector<double> values(5000, 1);
        values[3217] = 9;
        plot.setContent({ui::ModuleIds(5000, user.id("lm_head")), {{.values = values}}});
        const auto* bars = qobject_cast<QCPBars*>(plot.plottable());
        QCOMPARE_LE(bars->dataCount(), 101);
        bool hasRange = false;
        QCOMPARE(bars->getValueRange(hasRange).upper, 9.0);
    }

    void theTimelineHasARowForEachDeviceAndQueueAndCanBePaused() {
        WindowDriver user;
        QVERIFY(user.openTiny(&withEveryLane));
        user.showPanel("Over time");
        QVERIFY(user.startEndlessRun());
        auto* timeline = user.find<ui::TimelinePlot>("timeline-plot");
        EVENTUALLY(timeline->yAxis->tickVectorLabels() ==
                   (QStringList{"GPU 0", "GPU 0 copies", "CPU", "Disk reads"}));
        const auto* memory = user.find<ui::MemoryPlot>("memory-over-time");
        QCOMPARE(memory->graph(3)->name(), "CPU budget");
        QCOMPARE(memory->graph(3)->dataMainValue(0), 100.0 * mebibyte);
        QCOMPARE_GT(memory->graph(2)->dataMainValue(0), 0);

        auto* follow = user.find<QDockWidget>("over-time")->findChild<QCheckBox*>();
        scroll(timeline, timeline->axisRect()->center());
        QVERIFY(!follow->isChecked());
        const QCPRange held = timeline->xAxis->range();
        EVENTUALLY(user.document().measurement()->trace.end() > held.upper + 0.5);
        QCOMPARE(timeline->xAxis->range(), held);

        QPoint onCpu(timeline->axisRect()->left() + 2, qRound(timeline->yAxis->coordToPixel(2)));
        QTest::keyClick(timeline, Qt::Key_Minus);
        QTest::keyClick(timeline, Qt::Key_Minus);
        while (onCpu.x() < timeline->axisRect()->right() &&
               !timeline->describeAt(onCpu).startsWith("model.layers."))
            ++onCpu.rx();
        QTest::mouseClick(timeline, Qt::LeftButton, {}, onCpu);
        QCOMPARE(user.document().selection(),
                 user.ids({timeline->describeAt(onCpu).section('\n', 0, 0).toStdString()}));
        user.click(follow);
        EVENTUALLY(timeline->xAxis->range().upper > held.upper + 0.5);
    }

    void plotsAreExportedAsPicturesTablesAndATrace() {
        WindowDriver user;
        QVERIFY(user.openTiny(&withEveryLane) && user.run(3));
        EVENTUALLY(!user.barsWith("latency-plot", "Disk wait").isEmpty());
        QCOMPARE(QImage::fromData(
                     QByteArray::fromStdString(exported(user, "per-layer", "Latency as PNG", "a.png")))
                     .size(),
                 2 * user.find<ui::LayerPlot>("latency-plot")->size());
        const std::string pdf = exported(user, "per-layer", "Latency as PDF", "a.pdf");
        QVERIFY(pdf.starts_with("%PDF") && pdf.find("%%EOF") != std::string::npos);
        const std::string table = exported(user, "per-layer", "Memory as CSV", "a.csv");
        QVERIFY(table.starts_with(
            "module,CPU weights (bytes),Disk weights (bytes),KV cache (bytes),Activations (bytes)\r\n"));
        VERIFY_CONTAINS(table, "\r\nlm_head,2544,0,0,");

        user.showPanel("Over time");
        EVENTUALLY(user.find<ui::MemoryPlot>("memory-over-time")->graphCount() > 0);
        VERIFY_CONTAINS(exported(user, "over-time", "Timeline as CSV", "b.csv"),
                        "\r\nCPU,Disk wait,model.layers.3,");
        const Json trace =
            parseJson(exported(user, "over-time", "Trace for Perfetto", "trace.json"), "trace");
        const auto isComputeOfHead = [](const Json& event) {
            return event["name"] == "lm_head" && event["ph"] == "X";
        };
        QCOMPARE_GE(std::ranges::count_if(trace["traceEvents"], isComputeOfHead), 3);
        VERIFY_CONTAINS(dumpJson(trace), "GPU 0 copies");
    }
};

LAYERLANE_SUITE(PlotsTest)

}  // namespace layerlane::test

#include "plots_test.moc"
