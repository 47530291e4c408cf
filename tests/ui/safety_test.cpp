#include <QDir>
#include <QMessageBox>
#include <QStandardPaths>

#include "tests/support/system_faults.h"
#include "tests/ui/window_driver.h"

namespace layerlane::test {

class SafetyTest : public QObject {
    Q_OBJECT

    static QStringList copies() { return QDir(ui::Recovery::folder()).entryList({"*.layerlane"}); }

private Q_SLOTS:
    void aKilledEngineCostsOnlyTheRun() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        user.clickInTree("model.layers.0");
        user.dropSelectionOn("disk");
        QVERIFY(user.startEndlessRun());
        killProcess(user.engineProcess());
        QVERIFY(user.waitUntilIdle());
        VERIFY_CONTAINS(user.banner(), "The engine was killed, as happens when the system runs out of RAM");
        QCOMPARE(user.titlesOn("disk"), QStringList{"layers.0"});

        QVERIFY(user.startEndlessRun());
        QCOMPARE(user.banner(), "");
        EVENTUALLY(user.barsWith("latency-plot", "Disk wait") == QList<int>{1});
    }

    void theEngineEndsWithItsWindow() {
        qint64 engine = 0;
        {
            WindowDriver user;
            QVERIFY(user.openTiny() && user.startEndlessRun());
            engine = user.engineProcess();
        }
        QVERIFY(!isRunning(engine));

        // A window that is killed can do nothing, and this engine is waiting for input that neither comes nor
        // ends.
        if (QStandardPaths::findExecutable("sh").isEmpty()) QSKIP("There is no sh.");
        QProcess shell;
        shell.start("sh", {"-c", "\"$0\" serve | head -n 1", ui::EngineCommand::standard().program});
        QVERIFY(shell.waitForFinished(WindowDriver::patience));
        QVERIFY(shell.readAll().contains("hello"));
    }

    void unsavedWorkIsOfferedAfterACrashOnly() {
        WindowDriver crashing;
        QVERIFY(crashing.openTiny());
        crashing.clickInTree("lm_head");
        crashing.dropSelectionOn("disk");
        EVENTUALLY(copies().size() == 1);
        QVERIFY(WindowDriver().button("Recover") == nullptr);

        // What a crash leaves: the copy, with nobody holding its lock.
        const QDir unsaved(ui::Recovery::folder());
        const QString copy = unsaved.filePath(copies().front());
        for (const QString suffix : {"", ".json"})
            QVERIFY(QFile::copy(copy + suffix, unsaved.filePath("crashed.layerlane" + suffix)));
        crashing.press(QKeySequence::Undo);
        EVENTUALLY(copies() == QStringList{"crashed.layerlane"});
        {
            WindowDriver user;
            QVERIFY(user.find<ui::Banner>("recovery")->text().contains("unsaved work on tiny.layerlane"));
            user.click(user.button("Recover"));
            QVERIFY(user.waitUntilIdle());
            QCOMPARE(user.titlesOn("disk"), QStringList{"lm_head"});
            QCOMPARE(user.document().file(), crashing.file("tiny.layerlane"));
            QVERIFY(user.window.isWindowModified() && !copies().contains("crashed.layerlane") &&
                    copies().size() == 1);
        }
        QCOMPARE(copies(), QStringList());
    }

    void aMovedOrChangedModelIsRelinked() {
        WindowDriver user;
        QVERIFY(!user.openTiny(
            [](Project& project) {
                project.active().plan = {{"model", Placement::cpu()},
                                         {"lm_head", Placement::disk()},
                                         {"model.layers.1", Placement::disk()},
                                         {"model.layers.11", Placement::disk()}};
            },
            user.folder.path() / "moved away"));
        VERIFY_CONTAINS(user.banner(), "moved away does not exist");
        user.answerDialog(pathOf(fixture("models/smollm2")));
        user.click(user.button("Locate the model"));
        EVENTUALLY(user.window.workbench().document() != nullptr);
        QCOMPARE(user.titlesOn("disk"), (QStringList{"layers 1, 11", "lm_head"}));
        QVERIFY(user.window.isWindowModified() && user.banner().empty());

        user.answerDialog(pathOf(fixture("models/qwen3")));
        QVERIFY(user.pick({"File", "Relink"}) && user.waitUntilIdle());
        VERIFY_CONTAINS(user.banner(), "It no longer has 'model.layers.11'");
        QCOMPARE(user.titlesOn("disk").size(), 2);
        QVERIFY(user.titlesOn("disk").contains("layers.1") && user.run(2) && user.banner().empty());
    }

    void aStoppedRunsFiguresAreSaved() {
        WindowDriver user;
        QVERIFY(user.openTiny() && user.startEndlessRun());
        EVENTUALLY(user.document().measurement()->profile[rootModule].generationSteps > 0);
        user.window.workbench().stop();
        QVERIFY(user.waitUntilIdle());
        const int64_t steps = user.document().measurement()->profile[rootModule].generationSteps;
        QVERIFY(user.pick({"File", "Save"}) && user.open(user.file("tiny.layerlane")));
        const Measurement* reopened = user.document().measurement();
        QVERIFY(reopened != nullptr && !reopened->result);
        QCOMPARE(reopened->profile[rootModule].generationSteps, steps);
    }

    void savingAsksBeforeLosingWhatOthersAdded() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        const std::filesystem::path file = user.folder.path() / "tiny.layerlane";
        Project other = Project::load(file);
        other.plans.push_back({"added meanwhile", {{"", Placement::disk()}}});
        other.save(file);
        for (const QString answer : {"Cancel", "Replace"}) {
            QTimer question;
            connect(&question, &QTimer::timeout, [answer] {
                const auto* box = qobject_cast<QMessageBox*>(QApplication::activeModalWidget());
                for (QAbstractButton* button : box != nullptr ? box->buttons() : QList<QAbstractButton*>()) {
                    if (button->text().contains(answer)) WindowDriver::click(button);
                }
            });
            question.start(1);
            QVERIFY(user.pick({"File", "Save"}));
            QCOMPARE(Project::load(file).plans.size(), answer == "Cancel" ? 2 : 1);
        }
        QVERIFY(!user.document().wasChangedElsewhere());
    }

    void closingAsksAboutUnsavedChanges() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        user.clickInTree("lm_head");
        user.dropSelectionOn("disk");
        for (const auto answer : {QMessageBox::Cancel, QMessageBox::Save}) {
            QTimer::singleShot(0, [answer] {
                WindowDriver::click(
                    qobject_cast<QMessageBox*>(QApplication::activeModalWidget())->button(answer));
            });
            QCOMPARE(user.window.close(), answer == QMessageBox::Save);
        }
        QCOMPARE(Project::load(user.folder.path() / "tiny.layerlane").active().plan.entries().size(), 2);
    }
};

LAYERLANE_SUITE(SafetyTest)

}  // namespace layerlane::test

#include "safety_test.moc"
