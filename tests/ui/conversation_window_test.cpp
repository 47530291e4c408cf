#include <QCheckBox>
#include <QClipboard>
#include <QScrollBar>

#include "core/base/strings.h"
#include "core/report/view/turns.h"
#include "tests/ui/talker.h"
#include "ui/conversation/transcript.h"

namespace layerlane::test {

class ConversationWindowTest : public QObject {
    Q_OBJECT

    using Ending = Exchange::Ending;

    static void talkWithoutEnd(Project& project) {
        project.workload.context = 16384;
        project.conversation.settings.maxNewTokens = 0;
    }

private Q_SLOTS:
    void aModelWithATemplateOpensReadyToTalk() {
        Talker user;
        const std::filesystem::path model = makeTalkingModel(user.folder.path());
        writeTextFile(model / "generation_config.json",
                      R"({"do_sample": true, "temperature": 0.6, "top_k": 20})");
        QVERIFY(user.open(pathOf(model)));
        QCOMPARE(user.document().workload().context, 4096);
        QCOMPARE(user.label("sampling-summary"), "Temperature 0.6, top-k 20, the model's own");
        EVENTUALLY(user.window.focusWidget() == user.find<QPlainTextEdit>("message"));
        const QSize share = user.find<ui::Transcript>()->visibleRegion().boundingRect().size();
        QVERIFY(share.width() > user.window.width() * 3 / 10 &&
                share.height() > user.window.height() * 6 / 10);
        QVERIFY(user.window.minimumSizeHint().width() <= 1366 &&
                user.window.minimumSizeHint().height() <= 700);
        QVERIFY(!user.window.isWindowModified());

        QVERIFY(user.run(3));
        QVERIFY(!user.output().isEmpty() && user.turns().empty());
        QVERIFY(!user.find<QPlainTextEdit>("output")->visibleRegion().isEmpty());

        WindowDriver other;
        QVERIFY(other.open(pathOf(fixture("models/gpt2"))));
        QVERIFY(other.window.findChild<ui::Transcript*>() == nullptr);
    }

    void aTurnReadsOnlyWhatIsNewAndADragKeepsTheConversation() {
        Talker still;
        QVERIFY(still.openTalking() && still.say("hello") && still.say("more"));

        Talker user;
        QVERIFY(user.openTalking() && user.say("hello"));
        // The template gives "UhelloXA".
        QCOMPARE(user.figuresOf(0).promptTokens, 8);
        QCOMPARE(user.turns()[0].answer.size(), 8);
        VERIFY_CONTAINS(user.partOf<QLabel>(0, "outcome")->text().toStdString(),
                        "longest answer allowed: 8 tokens at ");
        EVENTUALLY(user.barsWith("latency-plot", "Compute on CPU").size() >= 12);

        user.document().select({user.id("model.layers.0")});
        user.dropSelectionOn("disk");
        QVERIFY(user.say("more"));
        QCOMPARE(user.banner(), "");
        QCOMPARE(user.turns()[1].answer, still.turns()[1].answer);
        QCOMPARE(user.figuresOf(1).promptTokens, 8 + 8 + 1 + 7);
        // The last token of an answer has been written, but never read.
        QCOMPARE(user.figuresOf(1).cachedTokens, 8 + 7);
        QCOMPARE(user.label("context-used"), "tokens, 32 used (12%)");
        EVENTUALLY(user.barsWith("latency-plot", "Disk wait") == QList<int>{1});

        user.click(user.button("Undo"));
        QVERIFY(user.titlesOn("disk").isEmpty() && user.turns().size() == 2);
    }

    /// It downloads 270 MB into the Hub cache, once.
    void threeTurnsWithSmolLm2GiveTransformersTokens() {
        const Json json = readJsonFile(fixture("hub/smollm2.turns.json"));
        const JsonView reference(json, "");
        const ScopedVariables cache({{"HF_HUB_CACHE", qgetenv("LAYERLANE_USERS_HUB_CACHE").toStdString()}});
        Talker user;
        const auto isHubOutOfReach = [&] {
            return ui::toQt(user.banner())
                .contains(QRegularExpression(R"(Cannot download|offline mode|\(HTTP )"));
        };
        const auto prepare = [&](Project& project) {
            project.model.dtype = "float32";
            project.conversation.settings = {reference["system"].text(), Sampling(), false,
                                             reference["max_new_tokens"].integer()};
        };
        const bool isOpen = user.openTiny(prepare, reference["model"].text());
        if (isHubOutOfReach()) QSKIP(user.banner().c_str());
        QVERIFY(isOpen);

        int index = 0;
        for (const JsonView& turn : reference["turns"].elements()) {
            const int64_t used = contextUsed(user.turns());
            QVERIFY(user.say(ui::toQt(turn["question"].text())));
            if (isHubOutOfReach()) QSKIP(user.banner().c_str());
            QCOMPARE(user.partOf<QTextBrowser>(index, "answer")->toPlainText().toStdString(),
                     turn["answer"].text());
            const std::vector<int64_t> tokens =
                user.document().measurement()->result.value_or(RunResult()).sequences.at(0);
            QCOMPARE(std::vector(tokens.begin() + turn["prompt_tokens"].integer(), tokens.end()),
                     turn["token_ids"].integers());
            QCOMPARE_GE(user.figuresOf(index).cachedTokens, used - 1);
            user.document().select({user.id(concat("model.layers.", index++))});
            user.dropSelectionOn("disk");
        }
    }

    void stopKeepsWhatWasSaidAndADragTakesEffectMeanwhile() {
        Talker user;
        QVERIFY(user.openTalking(&talkWithoutEnd));
        user.send("hello");
        EVENTUALLY(!user.partOf<QTextBrowser>(0, "answer")->toPlainText().isEmpty());
        EVENTUALLY(user.partOf<QLabel>(0, "outcome")->text().endsWith(" a second"));
        user.document().select({user.id("model.layers.0")});
        user.dropSelectionOn("disk");
        EVENTUALLY(user.barsWith("latency-plot", "Disk wait") == QList<int>{1});
        user.send("not yet");
        QCOMPARE(user.turns().size(), 1);

        user.click(user.find<QPushButton>("send"));
        QVERIFY(user.waitUntilIdle());
        QCOMPARE(user.partOf<QLabel>(0, "outcome")->text(), "Stopped");
        QVERIFY(user.turns()[0].isRemembered());
        QCOMPARE(user.find<QPlainTextEdit>("message")->toPlainText(), "not yet");
    }

    void aTurnIsCopiedEditedAndRegeneratedAndCanBeHadBack() {
        Talker user;
        QVERIFY(user.openTalking() && user.say("one") && user.say("two"));
        const std::vector<Exchange> first = user.turns();
        user.click(user.partOf<QToolButton>(1, "copy"));
        QCOMPARE(QApplication::clipboard()->text().toStdString(), first[1].answer);

        auto* composer = user.find<QPlainTextEdit>("message");
        user.type(composer, "draft");
        user.click(user.partOf<QToolButton>(0, "edit"));
        QCOMPARE(composer->toPlainText(), "one");
        QVERIFY(user.say("three"));
        QVERIFY(user.turns().size() == 1 && user.turns()[0].question == "three");
        QCOMPARE(composer->toPlainText(), "draft");
        user.click(user.button("Go back"));
        QCOMPARE(user.turns(), first);

        user.click(user.partOf<QToolButton>(1, "regenerate"));
        QVERIFY(user.window.workbench().isBusy() && user.waitUntilIdle());
        QCOMPARE(user.turns()[1].answer, first[1].answer);
        user.click(user.find<QToolButton>("new-conversation"));
        QVERIFY(user.turns().empty());
        user.click(user.button("Go back"));
        QCOMPARE(user.turns().size(), 2);
    }

    void theSystemPromptAndSamplingReachTheModel() {
        Talker user;
        QVERIFY(user.openTalking());
        user.click(user.button("System prompt"));
        user.type(user.find<QPlainTextEdit>("system-prompt"), "brief");
        user.click(user.button("Sampling"));
        user.click(user.find<QCheckBox>("own-sampling"));
        user.type(user.find<QDoubleSpinBox>("temperature"), "50");
        user.type(user.find<QDoubleSpinBox>("longest-answer"), "20");
        const auto twoAnswersDiffer = [&] {
            user.window.workbench().ask(0, "hello");
            const std::string before = user.waitUntilIdle() ? user.turns()[0].answer : "";
            user.window.workbench().regenerate(0);
            return user.waitUntilIdle() && user.turns()[0].answer != before;
        };
        QVERIFY(twoAnswersDiffer());
        // The template gives "SbriefXUhelloXA".
        QCOMPARE(user.figuresOf(0).promptTokens, 15);
        QCOMPARE(user.figuresOf(0).newTokens, 20);
        user.type(user.find<QDoubleSpinBox>("seed"), "7");
        QVERIFY(!twoAnswersDiffer());
        QCOMPARE(user.label("sampling-summary"), "Temperature 50");
    }

    void reasoningIsFoldedApart() {
        Talker user;
        const std::filesystem::path scripted = copyOfModel("llama", user.folder.path());
        for (const auto& file : std::filesystem::directory_iterator(fixture("chat/scripted")))
            writeTextFile(scripted / file.path().filename(), readTextFile(file.path()));
        QVERIFY(user.open(pathOf(scripted)) && user.say("think"));
        QCOMPARE(user.partOf<QTextBrowser>(0, "answer")->toPlainText(), "Yes");
        QVERIFY(user.partOf<QLabel>(0, "outcome")->text().startsWith("Finished"));
        auto* reasoning = user.partOf<QTextBrowser>(0, "reasoning");
        QVERIFY(!reasoning->isVisible());
        user.click(user.partOf<QToolButton>(0, "fold-reasoning"));
        QVERIFY(reasoning->isVisible());
        QCOMPARE(reasoning->toPlainText(), "Hm...");
    }

    void aFullContextSaysSoAndOffersTheWaysOn() {
        Talker user;
        QVERIFY(user.openTalking([](Project& project) { project.workload.context = 30; }));
        QVERIFY(user.say("hello") && user.button("Raise the context") == nullptr && user.say("more"));
        QCOMPARE(user.turns()[1].ending, Ending::ContextFull);
        QCOMPARE(user.label("context-full"), "The context of 30 tokens is full.");
        user.click(user.button("Leave out the earlier turns"));
        QVERIFY(user.waitUntilIdle() && user.turns()[0].isLeftOut);
        QCOMPARE(user.figuresOf(1).contextUsed(), 7 + 8);

        QVERIFY(user.say(QString(40, 'a')));
        QCOMPARE(user.banner(), "");
        QCOMPARE(user.label("context-full"), "The conversation has 59 tokens, and the context holds 30.");
        user.click(user.button("Raise the context to 4096"));
        QVERIFY(user.waitUntilIdle() && user.button("Raise the context") == nullptr);
        QCOMPARE(user.turns().size(), 3);
        QCOMPARE(user.figuresOf(2).contextUsed(), 59 + 8);
    }

    void aLongPromptIsCountedInTokens() {
        Talker user;
        QVERIFY(user.openTalking([](Project& project) { project.workload.context = 4096; }));
        QStringList stages;
        connect(&user.window.workbench(), &ui::Workbench::progressed, this,
                [&] { stages << user.label("stage"); });
        const auto wereCounted = [&](const QString& total) {
            return !std::exchange(stages, {})
                        .filter(QRegularExpression("^Reading the prompt: .* of " + total + " tokens"))
                        .isEmpty();
        };
        QVERIFY(user.say(QString(900, 'a')));
        QVERIFY(wereCounted("903"));
        user.type(user.find<QPlainTextEdit>("prompt"), QString(600, 'b'));
        QVERIFY(user.run(1));
        QVERIFY(wereCounted("600"));
    }

    void aFailedTurnIsShownAndCanBeTriedAgain() {
        Talker user;
        QVERIFY(user.openTalking([](Project& project) { project.machine.budgets[Lane::cpu()] = 1024; }) &&
                user.say("hello"));
        VERIFY_CONTAINS(user.banner(), "does not fit");
        QCOMPARE(user.partOf<QLabel>(0, "outcome")->text(), "Failed. Later turns do not see this one.");
        auto* budget = user.lane("cpu")->findChild<QLineEdit*>("budget");
        user.type(budget, "1 GiB");
        QTest::keyClick(budget, Qt::Key_Return);
        user.click(user.partOf<QToolButton>(0, "regenerate"));
        QVERIFY(user.waitUntilIdle() && user.turns()[0].isRemembered());
    }

    void theProjectKeepsTheConversationAndSoDoesTheCommandLine() {
        Talker user;
        QVERIFY(user.openTalking() && user.say("hello"));
        QVERIFY(user.window.isWindowModified() && user.pick({"File", "Save"}));
        const Conversation held = user.document().conversation().whole();
        const QString file = user.file("tiny.layerlane");
        for (const auto& [command, output] : {std::pair("plan", file), std::pair("run", file),
                                              std::pair("plan", user.file("copy.layerlane"))}) {
            QProcess program;
            program.start(ui::EngineCommand::standard().program, {command, file, "-o", output});
            QVERIFY(program.waitForFinished(WindowDriver::patience) && program.exitCode() == 0);
            QCOMPARE(Project::load(ui::toPath(output)).conversation, held);
        }
        QVERIFY(user.open(user.file("copy.layerlane")));
        QCOMPARE(user.partOf<QTextBrowser>(0, "question")->toPlainText(), "hello");
        QVERIFY(!user.window.isWindowModified() && user.say("more"));
        QCOMPARE(user.figuresOf(1).promptTokens, 8 + 8 + 1 + 7);
    }

    void aLongHistoryShowsItsEndAndTheRestOnRequest() {
        Talker user;
        QVERIFY(user.openTalking([](Project& project) {
            for (int turn = 0; turn < 5000; ++turn)
                project.conversation.exchanges.push_back({concat("<b>", turn), "An *answer*"});
        }));
        QCOMPARE(user.window.findChildren<ui::ExchangeView*>().size(), 20);
        QCOMPARE(user.partOf<QTextBrowser>(4999, "question")->toPlainText(), "<b>4999");
        EVENTUALLY(!user.partOf<QLabel>(4999, "outcome")->visibleRegion().isEmpty());
        user.find<ui::Transcript>()->verticalScrollBar()->setValue(0);
        user.click(user.button("Show earlier turns"));
        QCOMPARE(user.window.findChildren<ui::ExchangeView*>().size(), 40);
        QTest::qWait(50);
        EVENTUALLY(!user.partOf<QTextBrowser>(4980, "question")->visibleRegion().isEmpty());
    }
};

LAYERLANE_SUITE(ConversationWindowTest)

}  // namespace layerlane::test

#include "conversation_window_test.moc"
