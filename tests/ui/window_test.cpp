#include <QAbstractItemModelTester>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QMenu>
#include <QMessageBox>
#include <QSignalSpy>
#include <QTableWidget>
#include <QTimer>

#include "core/platform/file.h"
#include "core/platform/temporary_folder.h"
#include "tests/ui/window_driver.h"
#include "ui/common/text.h"
#include "ui/panels/inspector.h"
#include "ui/plots/layer_plot.h"
#include "ui/state/recent_items.h"

namespace layerlane::test {

class WindowTest : public QObject {
    Q_OBJECT

    /// The layers whose bar has a part of that name.
    static QList<int> layersWith(ui::LayerPlot* plot, const QString& series) {
        QList<int> layers;
        for (int index = 0; index < plot->plottableCount(); ++index) {
            const auto* bars = qobject_cast<QCPBars*>(plot->plottable(index));
            if (bars == nullptr) continue;
            for (const QCPBarsData& bar : *bars->data()) {
                if (bars->name() == series && bar.value > 0) layers << static_cast<int>(bar.key);
            }
        }
        return layers;
    }

    static QString pathOf(const std::filesystem::path& path) { return ui::toQt(utf8(path)); }

private Q_SLOTS:
    void openDropRunPlotSaveReopen() {
        const TemporaryFolder folder;
        const QString project = pathOf(folder.path() / "my plan.layerlane");
        const Plan expected{{"", Placement::cpu()}, {"model.layers.3", Placement::disk()}};
        QString text;
        {
            WindowDriver user;
            QTest::mouseClick(user.find<QPushButton>("demo"), Qt::LeftButton);
            QVERIFY(user.waitUntilIdle());
            QVERIFY(user.window.windowTitle().contains("random weights"));
            const QAbstractItemModelTester tester(user.find<ui::ModuleTree>()->model());

            user.clickInTree("model.layers.3");
            user.dropSelectionOn("disk");
            QCOMPARE(user.document().plan(), expected);
            QCOMPARE(user.titlesOn("disk"), QStringList{"layers.3"});

            QVERIFY(user.run(8));
            QCOMPARE(user.banner(), "");
            QTRY_COMPARE(layersWith(user.find<ui::LayerPlot>("latency-plot"), "Disk wait"), QList<int>{4});
            QTRY_COMPARE(layersWith(user.find<ui::LayerPlot>("latency-plot"), "Compute on CPU").size(), 15);
            QCOMPARE(layersWith(user.find<ui::LayerPlot>("memory-plot"), "KV cache").size(), 12);
            QTRY_COMPARE(user.find<ui::LayerPlot>("latency-plot")->graphCount(), 1);
            QCOMPARE(user.document().prediction().basis, Rates::Source::Refined);
            text = user.output();
            QVERIFY(text.startsWith("Hello world! My name is"));
            QCOMPARE(text.split(' ').size(), 5 + 8);

            QVERIFY(user.window.isWindowModified());
            user.answerDialog(project);
            user.trigger("save");
            QVERIFY(!user.window.isWindowModified());
        }
        QCOMPARE(ui::recentItems().first(), project);
        WindowDriver user;
        QVERIFY(user.open(project));
        QCOMPARE(user.document().plan(), expected);
        QCOMPARE(user.titlesOn("disk"), QStringList{"layers.3"});
        QCOMPARE(user.find<QSpinBox>("new-tokens")->value(), 8);
        QCOMPARE(layersWith(user.find<ui::LayerPlot>("latency-plot"), "Disk wait"), QList<int>{4});
        QCOMPARE(user.output(), text);
    }

    void cardsMoveBetweenLanesAndEachMoveIsOneUndoStep() {
        WindowDriver user;
        QVERIFY(user.open(pathOf(fixture("models/smollm2"))));
        ui::CardList* cards = user.cardsOn("cpu");
        QTest::mouseClick(cards->viewport(), Qt::LeftButton, {},
                          cards->visualItemRect(cards->item(1)).center());
        QCOMPARE(user.find<ui::ModuleTree>()->selectionModel()->selectedRows().size(), 12);
        user.dropSelectionOn("disk");
        user.dropSelectionOn("disk");
        QCOMPARE(user.titlesOn("disk"), QStringList{"layers 0–11"});
        QCOMPARE(user.find<QAction>("undo")->text(), "Undo Move 12 modules to Disk");

        user.trigger("undo");
        QCOMPARE(user.titlesOn("disk"), QStringList());
        QVERIFY(!user.window.isWindowModified());
        user.trigger("redo");
        QCOMPARE(user.titlesOn("cpu"), (QStringList{"embed_tokens", "norm", "lm_head"}));
    }

    void aCardChoosesItsPrecisionAndVerifyGivesTheCost() {
        WindowDriver user;
        QVERIFY(user.open("demo"));
        ui::CardList* cards = user.cardsOn("cpu");
        const QRect layers = cards->visualItemRect(cards->item(1));
        QTest::mouseClick(cards->viewport(), Qt::LeftButton, {}, {layers.right() - 15, layers.center().y()});
        auto* menu = cards->findChild<QMenu*>();
        QVERIFY(menu != nullptr && menu->actions().first()->isChecked());
        QVERIFY(user.chooseFromMenu("int8"));
        QCOMPARE(user.find<QAction>("undo")->text(), "Undo Store 12 modules as int8");

        user.dropSelectionOn("disk");
        user.trigger("buffered-reads");
        QVERIFY(user.document().project().machine.bufferedReads);
        QCOMPARE(user.document().layout()[user.id("model.layers.3")],
                 (Placement{Lane::disk(), Lane::cpu(), Precision::Int8}));
        user.find<QSpinBox>("new-tokens")->setValue(3);
        user.trigger("verify");
        QVERIFY(user.waitUntilIdle());
        VERIFY_CONTAINS(user.banner(), "KL divergence");
    }

    void aDescribedMachineIsPlannedForAroundWhatIsPinned() {
        WindowDriver user;
        QVERIFY(user.open("demo"));
        user.clickInTree("model.layers.2");
        QContextMenuEvent menuKey(QContextMenuEvent::Keyboard, {}, {});
        QApplication::sendEvent(user.find<ui::ModuleTree>(), &menuKey);
        QVERIFY(user.chooseFromMenu("Pin"));

        user.trigger("describe-machine");
        user.trigger("rtx-4090");
        QPushButton* accept = user.find<QDialogButtonBox>()->button(QDialogButtonBox::Ok);
        user.find<QTableWidget>()->item(1, 1)->setText("lots");
        QVERIFY(!accept->isEnabled());
        user.find<QTableWidget>()->item(1, 1)->setText("8 gb");
        VERIFY_CONTAINS(user.find<QLabel>("status")->text().toStdString(), "of 7.45 GiB on CPU");
        accept->click();
        QCOMPARE(user.document().machine().lanes.front().name, "RTX 4090, 24.0 GiB, datasheet figures");

        user.trigger("auto-place");
        QVERIFY(user.titlesOn("cpu").contains("layers.2") && user.titlesOn("0").contains("lm_head"));
        QVERIFY(user.run(2));
        QVERIFY(user.document().measurement()->simulated);
        user.trigger("this-computer");
        QCOMPARE(user.document().machine().gpuCount(), 0);
        QVERIFY(user.document().fit().fits());
    }

    void aPastedMapIsImportedAndExportedAgain() {
        WindowDriver user;
        QVERIFY(user.open(pathOf(fixture("models/gpt2"))));
        user.trigger("import");
        auto* pasted = QApplication::activeModalWidget()->findChild<QPlainTextEdit*>();
        pasted->setPlainText("{'': 'cpu', 'lm_heads': 'disk'}");
        VERIFY_CONTAINS(user.find<QLabel>("status")->text().toStdString(), "Did you mean 'lm_head'?");
        pasted->setPlainText("{'': device(type='cpu'), 'lm_head': 'disk',}");
        user.find<QDialogButtonBox>()->button(QDialogButtonBox::Ok)->click();
        QCOMPARE(user.titlesOn("disk"), QStringList{"lm_head"});
        QCOMPARE(user.find<QAction>("undo")->text(), "Undo Import device map");

        user.trigger("export");
        const QWidget* dialog = QApplication::activeModalWidget();
        QCOMPARE(dialog->findChild<QPlainTextEdit*>()->toPlainText().simplified(), "{ \"\": \"cpu\" }");
        VERIFY_CONTAINS(user.find<QLabel>("notes")->text().toStdString(), "tied weights together");
        dialog->findChild<QComboBox*>()->setCurrentIndex(3);
        QVERIFY(dialog->findChild<QPlainTextEdit*>()->toPlainText().contains("lm_head,Linear,disk,cpu"));
    }

    void plotsAndTextUpdateDuringARunAndStopEndsIt() {
        WindowDriver user;
        QVERIFY(user.open("demo"));
        const QSignalSpy stopped(&user.window.workbench(), &ui::Workbench::stopped);
        user.find<QSpinBox>("new-tokens")->setValue(2000);
        user.trigger("run");
        QTRY_VERIFY_WITH_TIMEOUT(
            user.find<ui::LayerPlot>("latency-plot")->plottableCount() > 0 && user.output().count(' ') > 6,
            WindowDriver::patienceMilliseconds);
        QVERIFY(user.window.workbench().isBusy());
        user.clickInTree("lm_head");
        user.dropSelectionOn("disk");
        user.trigger("stop");
        QVERIFY(user.waitUntilIdle());
        QCOMPARE(stopped.size(), 1);

        QVERIFY(user.run(2));
        QTRY_COMPARE(layersWith(user.find<ui::LayerPlot>("latency-plot"), "Disk wait"), QList<int>{14});
    }

    void aSimulatedGpuTakesStreamedModulesAndVerifies() {
        WindowDriver user;
        QVERIFY(user.open("demo"));
        user.trigger("add-gpu");
        user.answerDialog("256 MiB");
        QTRY_COMPARE(user.document().machine().gpuCount(), 1);
        user.trigger("sequential");
        QVERIFY(user.titlesOn("0").contains("embed_tokens") && user.titlesOn("cpu").isEmpty());
        QVERIFY(user.document().fit().fits());

        user.clickInTree("lm_head");
        user.dropSelectionOn("cpu");
        VERIFY_CONTAINS(user.find<ui::Inspector>()->toPlainText().toStdString(),
                        "alignment: moves inputs to GPU 0; fetches weights from CPU");
        QContextMenuEvent menuKey(QContextMenuEvent::Keyboard, {}, {});
        QApplication::sendEvent(user.find<ui::ModuleTree>(), &menuKey);
        QVERIFY(user.chooseFromMenu("Run on the CPU"));
        VERIFY_CONTAINS(user.find<ui::Inspector>()->toPlainText().toStdString(),
                        "alignment: moves inputs to CPU; keeps its weights there");

        QVERIFY(user.run(2));
        QTRY_COMPARE(layersWith(user.find<ui::LayerPlot>("latency-plot"), "Compute on CPU"), QList<int>{14});
        QTRY_VERIFY(user.find<QLabel>("plan-summary")->text().contains("simulated:"));
        user.trigger("verify");
        QVERIFY(user.waitUntilIdle());
        VERIFY_CONTAINS(user.banner(), "the logits of 2 steps");

        user.trigger("remove-gpu");
        QVERIFY(user.titlesOn("cpu").contains("embed_tokens"));
    }

    void badInputBecomesAMessageAndKeepsTheDocument() {
        WindowDriver user;
        QVERIFY(!user.open("./<b>absent</b>"));
        VERIFY_CONTAINS(user.banner(), "<b>absent</b> does not exist");
        QCOMPARE(user.find<ui::Banner>()->findChild<QLabel*>()->textFormat(), Qt::PlainText);

        QVERIFY(user.open(pathOf(fixture("models/gpt2"))));
        user.window.open(pathOf(fixture("tokenizers")));
        QVERIFY(!user.find<ui::ModuleTree>()->isEnabled());
        QVERIFY(user.waitUntilIdle());
        QVERIFY(user.find<ui::ModuleTree>()->isEnabled());
        VERIFY_CONTAINS(user.banner(), "config.json is missing");
        QCOMPARE(user.document().model().modelType, "gpt2");
        user.find<QPlainTextEdit>("prompt")->clear();
        QVERIFY(user.run(1));
        VERIFY_CONTAINS(user.banner(), "The prompt is empty");
    }

    void aProjectNamingAMissingGpuOpensAndOffersARemedy() {
        const TemporaryFolder folder;
        Project project = Project::load(fixture("projects/version-1.layerlane"));
        project.machine = {};
        project.save(folder.path() / "gpu.layerlane");

        WindowDriver user;
        QVERIFY(user.open(pathOf(folder.path() / "gpu.layerlane")));
        VERIFY_CONTAINS(user.banner(), "gpu.layerlane needs GPU 0");
        QCOMPARE(user.document().plan(), project.active().plan);
        QTest::mouseClick(user.find<QPushButton>("remedy"), Qt::LeftButton);
        QVERIFY(user.run(4));
        QCOMPARE(user.banner(), "");
        QVERIFY(user.output().startsWith("1,2,3,"));
    }

    void aKilledEngineCostsOnlyTheRun() {
        WindowDriver user;
        QVERIFY(user.open("demo"));
        user.clickInTree("model.layers.0");
        user.dropSelectionOn("disk");
        user.find<QSpinBox>("new-tokens")->setValue(2000);
        user.trigger("run");
        QTRY_VERIFY_WITH_TIMEOUT(!user.output().isEmpty(), WindowDriver::patienceMilliseconds);
        user.window.workbench().findChild<QProcess*>()->kill();
        QVERIFY(user.waitUntilIdle());
        VERIFY_CONTAINS(user.banner(), "The engine was killed");

        QVERIFY(user.run(2));
        QCOMPARE(user.banner(), "");
        QTRY_COMPARE(layersWith(user.find<ui::LayerPlot>("latency-plot"), "Disk wait"), QList<int>{1});
    }

    void strayOutputBreaksNothingAndAMissingEngineIsReported() {
        WindowDriver noisy({"sh",
                            {"-c", "echo Welcome; printf 'no newline'; exec \"$0\" serve",
                             ui::EngineCommand::standard().program}});
        QVERIFY(noisy.open(pathOf(fixture("models/gpt2"))));
        QCOMPARE(noisy.document().machine().lanes.size(), 2);

        WindowDriver alone({"/absent/engine", {}});
        QVERIFY(!alone.open("demo"));
        VERIFY_CONTAINS(alone.banner(), "could not be started");
    }

    void closingAsksAboutUnsavedChanges() {
        WindowDriver user;
        QVERIFY(user.open(pathOf(fixture("models/gpt2"))));
        user.clickInTree("lm_head");
        user.dropSelectionOn("disk");
        for (const auto answer : {QMessageBox::Cancel, QMessageBox::Discard}) {
            QTimer::singleShot(0, [answer] {
                qobject_cast<QMessageBox*>(QApplication::activeModalWidget())->button(answer)->click();
            });
            QCOMPARE(user.window.close(), answer == QMessageBox::Discard);
        }
    }
};

LAYERLANE_SUITE(WindowTest)

}  // namespace layerlane::test

#include "window_test.moc"
