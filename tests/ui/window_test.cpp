#include <QAbstractItemModelTester>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QStandardPaths>
#include <QTableWidget>

#include "tests/ui/window_driver.h"
#include "ui/panels/inspector.h"
#include "ui/state/recent_items.h"

namespace layerlane::test {

class WindowTest : public QObject {
    Q_OBJECT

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
            QTRY_COMPARE(user.barsWith("latency-plot", "Disk wait"), QList<int>{4});
            QTRY_COMPARE(user.barsWith("latency-plot", "Compute on CPU").size(), 15);
            QCOMPARE(user.barsWith("memory-plot", "KV cache").size(), 12);
            QTRY_COMPARE(user.find<ui::LayerPlot>("latency-plot")->graphCount(), 1);
            QCOMPARE(user.document().prediction().basis, Rates::Source::Refined);
            text = user.output();
            QVERIFY(text.startsWith("Hello world! My name is"));
            QCOMPARE(text.split(' ').size(), 5 + 8);

            QVERIFY(user.window.isWindowModified());
            user.answerDialog(project);
            user.press(QKeySequence::Save);
            QVERIFY(!user.window.isWindowModified());
        }
        QCOMPARE(ui::recentItems().first(), project);
        WindowDriver user;
        QVERIFY(user.open(project));
        QCOMPARE(user.document().plan(), expected);
        QCOMPARE(user.titlesOn("disk"), QStringList{"layers.3"});
        QCOMPARE(user.find<QSpinBox>("new-tokens")->value(), 8);
        QTRY_COMPARE(user.barsWith("latency-plot", "Disk wait"), QList<int>{4});
        QCOMPARE(user.output(), text);
    }

    void aDescribedMachineIsPlannedForAroundWhatIsPinned() {
        WindowDriver user;
        QVERIFY(user.open("demo"));
        user.clickInTree("model.layers.2");
        user.openContextMenu(user.find<ui::ModuleTree>());
        QVERIFY(user.chooseFromMenu("Pin"));

        QVERIFY(user.pick({"Plan", "Machine", "Describe"}));
        user.find<QAction>("rtx-4090")->trigger();
        QPushButton* accept = user.find<QDialogButtonBox>()->button(QDialogButtonBox::Ok);
        user.find<QTableWidget>("devices")->item(1, 1)->setText("lots");
        QVERIFY(!accept->isEnabled());
        user.find<QTableWidget>("devices")->item(1, 1)->setText("8 gb");
        VERIFY_CONTAINS(user.find<QLabel>("status")->text().toStdString(), "of 7.45 GiB on CPU");
        accept->click();
        QCOMPARE(user.document().machine().lanes.front().name, "RTX 4090, 24.0 GiB, datasheet figures");

        user.press(Qt::CTRL | Qt::Key_P);
        QVERIFY(user.titlesOn("cpu").contains("layers.2") && user.titlesOn("0").contains("lm_head"));
        QVERIFY(user.run(2));
        QVERIFY(user.document().measurement()->simulated);
        user.chooseFromButton(user.button("Machine"), "Plan for this computer");
        QCOMPARE(user.document().machine().gpuCount(), 0);
        QVERIFY(user.document().fit().fits());
    }

    void aPastedMapIsImportedAndExportedAgain() {
        WindowDriver user;
        QVERIFY(user.open(pathOf(fixture("models/gpt2"))));
        user.press(Qt::CTRL | Qt::Key_I);
        auto* pasted = QApplication::activeModalWidget()->findChild<QPlainTextEdit*>();
        pasted->setPlainText("{'': 'cpu', 'lm_heads': 'disk'}");
        VERIFY_CONTAINS(user.find<QLabel>("status")->text().toStdString(), "Did you mean 'lm_head'?");
        pasted->setPlainText("{'': device(type='cpu'), 'lm_head': 'disk',}");
        user.find<QDialogButtonBox>()->button(QDialogButtonBox::Ok)->click();
        QCOMPARE(user.titlesOn("disk"), QStringList{"lm_head"});
        QCOMPARE(user.undoText(), "Undo Import device map");

        user.press(Qt::CTRL | Qt::Key_E);
        const QWidget* dialog = QApplication::activeModalWidget();
        QCOMPARE(dialog->findChild<QPlainTextEdit*>()->toPlainText().simplified(), "{ \"\": \"cpu\" }");
        VERIFY_CONTAINS(user.find<QLabel>("notes")->text().toStdString(), "tied weights together");
        dialog->findChild<QComboBox*>()->setCurrentIndex(3);
        QVERIFY(dialog->findChild<QPlainTextEdit*>()->toPlainText().contains("lm_head,Linear,disk,cpu"));
    }

    void aSimulatedGpuTakesStreamedModulesAndVerifies() {
        WindowDriver user;
        QVERIFY(user.open("demo"));
        QVERIFY(user.pick({"Plan", "Machine", "Add simulated GPU"}));
        user.answerDialog("256 MiB");
        QTRY_COMPARE(user.document().machine().gpuCount(), 1);
        QVERIFY(user.pick({"Plan", "Auto-place by", "accelerate's sequential"}));
        QVERIFY(user.titlesOn("0").contains("embed_tokens") && user.titlesOn("cpu").isEmpty());
        QVERIFY(user.document().fit().fits());

        user.clickInTree("lm_head");
        user.dropSelectionOn("cpu");
        VERIFY_CONTAINS(user.find<ui::Inspector>()->toPlainText().toStdString(),
                        "alignment: moves inputs to GPU 0; fetches weights from CPU");
        user.openContextMenu(user.find<ui::ModuleTree>());
        QVERIFY(user.chooseFromMenu("Run on the CPU"));
        VERIFY_CONTAINS(user.find<ui::Inspector>()->toPlainText().toStdString(),
                        "alignment: moves inputs to CPU; keeps its weights there");

        QVERIFY(user.run(2));
        QTRY_COMPARE(user.barsWith("latency-plot", "Compute on CPU"), QList<int>{14});
        QTRY_VERIFY(user.find<QLabel>("measured")->text().startsWith("Simulated:"));
        user.click(user.button("Verify"));
        QVERIFY(user.waitUntilIdle());
        VERIFY_CONTAINS(user.banner(), "the logits of 2 steps");

        QVERIFY(user.pick({"Plan", "Machine", "Remove"}));
        QVERIFY(user.titlesOn("cpu").contains("embed_tokens"));
    }

    void aCopyOfTheModelIsSavedAndOpens() {
        WindowDriver user;
        QVERIFY(user.openTiny() && user.run(8));
        const QString tokens = user.output();
        QVERIFY(user.pick({"File", "Save a Copy of the Model"}));
        QTest::keyClick(user.find<QComboBox>("format"), Qt::Key_Down);
        user.answerDialog(user.file("copy"));
        QVERIFY(user.waitUntilIdle());
        VERIFY_CONTAINS(user.banner(), "Saved the model");

        WindowDriver other;
        QVERIFY(other.openTiny({}, user.folder.path() / "copy/pytorch_model.bin") && other.run(8));
        QCOMPARE(other.output(), tokens);
    }

    void aCheckpointThatCannotRunIsStillPlanned() {
        WindowDriver user;
        std::filesystem::copy(fixture("models/qwen3/model.safetensors"), user.folder.path());
        QVERIFY(user.open(user.file("model.safetensors")));
        VERIFY_CONTAINS(user.banner(), "but not run");
        QVERIFY(!user.button("Run")->isEnabled() &&
                user.find<ui::Inspector>()->toPlainText().contains("Not known"));
        user.clickInTree("model.layers.1");
        user.dropSelectionOn("disk");
        QCOMPARE(user.titlesOn("disk"), QStringList{"layers.1"});
        QVERIFY(user.find<ui::Inspector>()->toPlainText().contains("in model.safetensors"));
    }

    void badInputBecomesAMessageAndKeepsTheDocument() {
        WindowDriver user;
        QVERIFY(!user.open("./<b>absent</b>"));
        VERIFY_CONTAINS(user.banner(), "<b>absent</b> does not exist");
        QCOMPARE(user.find<ui::Banner>("banner")->findChild<QLabel*>()->textFormat(), Qt::PlainText);

        QVERIFY(user.open(pathOf(fixture("models/gpt2"))));
        user.window.open(pathOf(fixture("media")));
        QVERIFY(!user.find<ui::ModuleTree>()->isEnabled());
        QVERIFY(user.waitUntilIdle());
        QVERIFY(user.find<ui::ModuleTree>()->isEnabled());
        VERIFY_CONTAINS(user.banner(), "has no model.safetensors");
        QCOMPARE(user.document().model().modelType, "gpt2");
        user.find<QPlainTextEdit>("prompt")->clear();
        QVERIFY(user.run(1));
        VERIFY_CONTAINS(user.banner(), "The prompt is empty");
    }

    void strayOutputBreaksNothingAndAMissingEngineIsReported() {
        WindowDriver alone({"/absent/engine", {}});
        QVERIFY(!alone.open("demo"));
        VERIFY_CONTAINS(alone.banner(), "could not be started");

        if (QStandardPaths::findExecutable("sh").isEmpty()) QSKIP("There is no sh.");
        WindowDriver noisy({"sh",
                            {"-c", "echo Welcome; printf 'no newline'; exec \"$0\" serve",
                             ui::EngineCommand::standard().program}});
        QVERIFY(noisy.open(pathOf(fixture("models/gpt2"))));
        QCOMPARE(noisy.document().machine().lanes.size(), 2);
    }
};

LAYERLANE_SUITE(WindowTest)

}  // namespace layerlane::test

#include "window_test.moc"
