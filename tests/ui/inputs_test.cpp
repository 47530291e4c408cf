#include <QComboBox>
#include <QProgressBar>

#include "tests/support/system_faults.h"
#include "tests/ui/window_driver.h"

namespace layerlane::test {

class InputsTest : public QObject {
    Q_OBJECT

    static void setInDialog(WindowDriver& user,
                            const std::vector<std::pair<const char*, const char*>>& fields) {
        user.click(user.find<QWidget>("run-settings"));
        QWidget* dialog = QApplication::activeModalWidget();
        for (const auto& [name, text] : fields) user.type(dialog->findChild<QWidget*>(name), text);
        QTest::keyClick(dialog, Qt::Key_Escape);
    }

private Q_SLOTS:
    void severalSamplesAreBatchedWarmedUpAndRepeated() {
        WindowDriver user;
        QVERIFY(user.open("demo"));
        for (const char* prompt : {"Second", "Mistake", "A third, longer one"}) {
            user.click(user.find<QWidget>("add-sample"));
            user.type(user.find<QPlainTextEdit>("prompt"), prompt);
        }
        QTest::keyClick(user.find<QComboBox>("sample"), Qt::Key_Up);
        QCOMPARE(user.find<QPlainTextEdit>("prompt")->toPlainText(), "Mistake");
        user.click(user.find<QWidget>("remove-sample"));
        QVERIFY(user.run(4));
        const QString oneByOne = user.output();
        QCOMPARE(oneByOne.split("\n\n").size(), 3);
        QVERIFY(oneByOne.section("\n\n", 2).startsWith("A third, longer one"));

        setInDialog(user, {{"batch", "2"}, {"warm-ups", "1"}, {"repeats", "3"}});
        QVERIFY(user.run(4));
        QCOMPARE(user.output(), oneByOne);
        const RunProfile::Entry& whole = user.document().measurement()->profile[rootModule];
        QCOMPARE(whole.prompts, 2 * 3);
        QCOMPARE(whole.generationSteps, 2 * 3 * 3);
    }

    void samplingFollowsItsSeed() {
        WindowDriver user;
        QVERIFY(user.openTiny() && user.run(20));
        const QString greedy = user.output();
        const auto outputWith = [&](const char* name, const char* value) {
            setInDialog(user, {{name, value}});
            return user.run(20) ? user.output() : QString();
        };
        const QString sampled = outputWith("temperature", "5");
        QVERIFY(sampled != greedy);
        QVERIFY(outputWith("seed", "7") != sampled);
        QCOMPARE(outputWith("seed", "0"), sampled);
        QCOMPARE(outputWith("top-k", "1"), greedy);
    }

    void longWorkShowsItsTimeLeftAndStopIsAnsweredWhateverTheEngineDoes() {
        WindowDriver user;
        QVERIFY(user.openTiny());
        QVERIFY(user.startEndlessRun());
        EVENTUALLY(user.label("stage").contains(QString("of %L1, about").arg(320000)));
        QVERIFY(user.find<QProgressBar>()->isVisible());

        // As if in a read that never ends.
        const qint64 engine = user.engineProcess();
        setSuspended(engine, true);
        user.press(Qt::Key_Escape);
        const bool wasAnswered = user.waitUntilIdle();
        setSuspended(engine, false);
        QVERIFY(wasAnswered);
        QCOMPARE(user.label("stage"), "Stopped");

        setInDialog(user, {{"repeats", "1"}});
        QVERIFY(user.run(2));
        QCOMPARE(user.output().count(','), 4);
        QCOMPARE(user.engineProcess(), engine);
    }
};

LAYERLANE_SUITE(InputsTest)

}  // namespace layerlane::test

#include "inputs_test.moc"
