#include <QDialog>
#include <QMessageBox>
#include <QScrollBar>
#include <QTreeWidget>

#include "core/checkpoint/folder/cached_models.h"
#include "tests/support/fake_hub.h"
#include "tests/ui/window_driver.h"
#include "ui/advice/advice_grid.h"
#include "ui/advice/machine_box.h"
#include "ui/common/theme.h"
#include "ui/plots/tradeoff_plot.h"
#include "ui/state/edits.h"
#include "ui/state/my_machines.h"

namespace layerlane::test {

class AdviceWindowTest : public QObject {
    Q_OBJECT

    /// The shape of gpt-oss-120b, whose experts take 57 GiB.
    static QString largeConfig(const WindowDriver& user) {
        Json config = readJsonFile(fixture("models/gpt_oss/config.json"));
        config.erase("layer_types");
        config.update({{"hidden_size", 2880},
                       {"intermediate_size", 2880},
                       {"num_hidden_layers", 36},
                       {"num_local_experts", 128},
                       {"num_experts_per_tok", 4},
                       {"num_attention_heads", 64},
                       {"num_key_value_heads", 8},
                       {"head_dim", 64},
                       {"vocab_size", 201088},
                       {"sliding_window", 128},
                       {"max_position_embeddings", 131072},
                       {"dtype", "bfloat16"},
                       {"quantization_config", {{"quant_method", "mxfp4"}}}});
        writeTextFile(user.folder.path() / "config.json", dumpJson(config));
        return user.file("config.json");
    }

    static void typeMachine(ui::MachineBox* box, const QString& words) {
        WindowDriver::type(box->lineEdit(), words);
        QTest::keyClick(box->lineEdit(), Qt::Key_Return);
        QApplication::processEvents();
    }

    static ui::AdviceGrid* gridOf(const WindowDriver& user) {
        return user.find<ui::AdviceGrid>("advice-grid");
    }
    static bool hasRows(const WindowDriver& user, int least) {
        return gridOf(user)->rowCount() >= least && gridOf(user)->isFull();
    }

    static void clickCell(const WindowDriver& user, int row, int column) {
        ui::AdviceGrid* grid = gridOf(user);
        QTest::mouseClick(grid->viewport(), Qt::LeftButton, {},
                          grid->visualItemRect(grid->item(row, column)).center());
    }

private slots:
    void cleanup() { QSettings().remove("machines"); }

    void aConfigAndAFewWordsGiveAPlanAndArguments() {
        WindowDriver user;
        QVERIFY(user.open(largeConfig(user)));
        user.click(user.button("Advice"));
        typeMachine(user.find<ui::MachineBox>("advised-machine"), "a toaster");
        QVERIFY(user.label("machine-refusal").contains("not a preset"));
        typeMachine(user.find<ui::MachineBox>("advised-machine"), "a 4090 with 64 GB");
        EVENTUALLY(hasRows(user, 1) && gridOf(user)->cellAt(0, 2)->residence == Residence::GpusAndRam);
        const AdviceCell cell = *gridOf(user)->cellAt(0, 2);
        clickCell(user, 0, 2);
        QCOMPARE(user.document().workload().context, 32768);
        QVERIFY(user.document().fit().fits());
        QVERIFY(user.label("predicted").contains(ui::toQt(cell.speed.value_or(Speed()).describe())));
        EVENTUALLY(user.label("upgrades").contains("second card"));
        clickCell(user, 0, 0);
        QCOMPARE(user.document().revision().plans.size(), 2U);

        user.click(user.button("Arguments for llama.cpp"));
        auto* dialog = user.find<QDialog>();
        const QString arguments = dialog->findChild<QPlainTextEdit*>()->toPlainText();
        QVERIFY(arguments.contains("-c 4096 -ngl 37") && arguments.contains("_exps"));
        QVERIFY(!dialog->findChild<QLabel*>("notes")->text().contains("does not fit"));
    }

    void machinesAreRememberedAcrossModelsAndWindows() {
        {
            WindowDriver user;
            QVERIFY(user.openTiny());
            QVERIFY(user.pick({"Plan", "Machine", "Describe a machine"}));
            auto* dialog = user.find<QDialog>();
            user.type(dialog->findChild<QLineEdit*>(), "Attic");
            for (const char* preset : {"dgx-spark", "nvme4"}) dialog->findChild<QAction*>(preset)->trigger();
            user.click(user.button("OK"));
            QVERIFY(user.document().machine().lanes.front().sharesCpuMemory);
            user.document().saveAs(user.file("saved.layerlane"));
            QVERIFY(user.open(pathOf(fixture("models/llama"))));
            QCOMPARE(user.document().machine().describedAs, "Attic");
        }
        WindowDriver user;
        QVERIFY(user.open(pathOf(fixture("models/llama"))) && user.document().machine().describedAs.empty());
        QVERIFY(user.pick({"Plan", "Machine", "Plan for Attic"}));
        QCOMPARE(user.document().machine().ratesOf(Lane::disk()).bytesPerSecond, 7e9);
        QVERIFY(user.pick({"Plan", "Machine", "Forget a machine", "Attic"}) && ui::myMachines().empty());
    }

    void aRepositorysFilesAreTheRows() {
        const TemporaryFolder cache;
        FakeHub hub;
        for (const auto& [name, file] : {std::pair("tiny-F16.gguf", "llama.gguf"),
                                         {"tiny-Q4_K_M.gguf", "llama.gguf"},
                                         {"other.gguf", "gpt2.gguf"}})
            hub.files[name] = QByteArray::fromStdString(bytesOfFile(fixture("gguf/models") / file));
        const ScopedVariables variables(
            {{"HF_ENDPOINT", hub.endpoint()}, {"HF_HUB_CACHE", utf8(cache.path())}, {"HF_HUB_OFFLINE", "0"}});
        WindowDriver user;
        QVERIFY(user.open("owner/name"));
        QCOMPARE(user.document().reference().location, "owner/name:tiny-Q4_K_M.gguf");
        user.click(user.button("Advice"));
        EVENTUALLY(hasRows(user, 2) &&
                   gridOf(user)->verticalHeaderItem(0)->text().startsWith("tiny-F16.gguf"));
        QCOMPARE(gridOf(user)->rowCount(), 2);
        clickCell(user, 0, 0);
        QVERIFY(user.waitUntilIdle());
        QCOMPARE(user.document().reference().location, "owner/name:tiny-F16.gguf");
        QVERIFY(gridOf(user)->isVisible());
        QVERIFY(std::ranges::none_of(listCachedModels(cache.path()), &CachedModel::hasWeights));

        // What was measured on one file is dropped only if the user agrees.
        Losses losses{.tokens = 8};
        for (const MatrixGroup& group : matrixGroupsOf(user.document().outline()))
            losses.groups.push_back({user.document().outline()[group.layer].path, group.kind});
        user.document().setLosses(losses);
        EVENTUALLY(hasRows(user, 2));
        clickCell(user, 1, 0);
        const auto* question = qobject_cast<QMessageBox*>(QApplication::activeModalWidget());
        QVERIFY(question != nullptr);
        user.click(question->button(QMessageBox::Cancel));
        QVERIFY(user.waitUntilIdle() && user.document().losses() == losses);
    }

    void theStartPageAdvisesOnTheModelsThatAreHere() {
        const TemporaryFolder folder;
        std::filesystem::copy(fixture("gguf/models/llama.gguf"), folder.path());
        writeTextFile(folder.path() / "broken.gguf", "not a model");
        const ScopedVariables variables({{"LLAMA_CACHE", utf8(folder.path())}});
        WindowDriver user;
        auto* shelf = user.find<QTreeWidget>("shelf");
        const auto rowOf = [&](const char* name) {
            return shelf->findItems(name, Qt::MatchExactly).value(0);
        };
        EVENTUALLY(rowOf("llama.gguf")->text(3).endsWith("tokens/s") &&
                   rowOf("broken.gguf")->text(2) == "cannot be read");
        QCOMPARE(rowOf("llama.gguf")->text(2), "in RAM");
        typeMachine(user.find<ui::MachineBox>("shelf-machine"), "32 GB of DDR5");
        QTest::mouseClick(shelf->viewport(), Qt::LeftButton, {},
                          shelf->visualItemRect(rowOf("llama.gguf")).center());
        QVERIFY(user.waitUntilIdle());
        QCOMPARE(user.document().machine().describedAs, "32 GB of DDR5");
    }

    void lossIsMeasuredPlottedAndSpentWhenAsked() {
        WindowDriver user;
        QVERIFY(user.openTiny([](Project& project) { project.machine.budgets[Lane::cpu()] = 80 * mebibyte; },
                              "demo"));
        const Plan before = user.document().plan();
        user.showPanel("Quality");
        QVERIFY(!user.find<QAbstractButton>("least-loss")->isEnabled());
        user.click(user.find<QAbstractButton>("measure-loss"));
        QVERIFY(user.waitUntilIdle() && user.banner().empty());
        QVERIFY(user.document().plan() == before && user.document().isModified());
        QVERIFY(!user.barsWith("loss-plot", "mlp.down_proj").isEmpty());

        user.click(user.find<QAbstractButton>("least-loss"));
        EVENTUALLY(user.document().revision().active().name == "least loss");
        VERIFY_CONTAINS(user.banner(), "fits in RAM");
        user.showPanel("Compare");
        const auto* plot = user.find<ui::TradeoffPlot>("tradeoff-plot");
        EVENTUALLY(!plot->points().empty());
        QCOMPARE(plot->points().back().name, "least loss");
        QCOMPARE_GT(plot->points().back().loss, 0);
        QVERIFY(user.document().snapshot().losses == user.document().losses());
    }

    void theVerdictIsForTheRealSample() {
        WindowDriver user;
        QVERIFY(user.openTiny(
            [](Project& project) {
                project.workload.context = 64;
                project.active().plan = {{"", Placement::cpu()}};
            },
            "demo"));
        const LaneUse use = user.document().fit().lanes().at(Lane::cpu());
        ui::edits::setBudget(user.document(), Lane::cpu(), use.total() + mebibyte);
        QCOMPARE(user.label("fits"), "Fits");
        // The demo has a token for each byte.
        user.find<QPlainTextEdit>("prompt")->setPlainText(QString(900, 'x'));
        EVENTUALLY(user.label("fits") == "Does not fit:");
        EVENTUALLY(user.window.findChild<QLabel*>("problem") != nullptr);
        QVERIFY(user.label("predicted").contains(QRegularExpression("90[01]-token prompt")));
        user.find<QPlainTextEdit>("prompt")->setPlainText(QString(100000, 'x'));
        EVENTUALLY(user.label("room").contains("past the model's limit"));
        user.find<QPlainTextEdit>("prompt")->setPlainText("x");
        EVENTUALLY(user.label("fits") == "Fits");
    }

    void everyLaneOfEightGpusIsSeenAndTakesDrops() {
        WindowDriver user;
        QVERIFY(user.openTiny([](Project& project) { project.machine.simulatedGpus.assign(8, gibibyte); }));
        std::set<QRgb> colors;
        for (const MachineLane& lane : user.document().machine().lanes) {
            const ui::LaneView* view = user.lane(ui::toQt(lane.lane.key()));
            EVENTUALLY(view->visibleRegion().boundingRect().width() == view->width());
            colors.insert(ui::laneColor(lane.lane).rgb());
        }
        QCOMPARE(colors.size(), 10U);
        QVERIFY(user.lane("5")->isNarrow() && !user.lane("cpu")->isNarrow());
        user.clickInTree("model.layers.3");
        user.dropSelectionOn("5");
        QCOMPARE(user.document().layout().laneKeyOf(user.id("model.layers.3")), "5");
        user.click(user.lane("7"));
        QVERIFY(!user.lane("7")->isNarrow());
    }

    void theOutputStaysAtItsEnd() {
        WindowDriver user;
        QVERIFY(user.openTiny(
                    [](Project& project) {
                        project.workload.inputIds.clear();
                        project.workload.prompt = QString("line\n").repeated(40).toStdString();
                    },
                    "demo") &&
                user.run(4));
        const QScrollBar* bar = user.find<QPlainTextEdit>("output")->verticalScrollBar();
        QCOMPARE_GT(bar->maximum(), 0);
        QCOMPARE(bar->value(), bar->maximum());
    }

    void anExportedPictureIsOnWhite() {
        ui::applyTheme(ui::Theme::Dark);
        const auto restore = qScopeGuard([] { ui::applyTheme(ui::Theme::Light); });
        WindowDriver user;
        QVERIFY(user.openTiny());
        auto* plot = user.find<ui::LayerPlot>("latency-plot");
        plot->save(user.file("plain.png"), ui::Plot::Format::Png);
        plot->save(user.file("named.png"), ui::Plot::Format::Png, user.document().describePlan());
        QCOMPARE(QImage(user.file("named.png")).pixelColor(1, 1), QColor(Qt::white));
        QVERIFY(QImage(user.file("named.png")) != QImage(user.file("plain.png")));
        QCOMPARE(user.document().describePlan(), "smollm2, plan “default”");
        QCOMPARE_LT(plot->palette().color(QPalette::Base).lightness(), 128);
    }
};

LAYERLANE_SUITE(AdviceWindowTest)

}  // namespace layerlane::test

#include "advice_window_test.moc"
