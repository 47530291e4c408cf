#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "core/base/platform/shared_files.h"
#include "core/base/statistics.h"
#include "tests/engine/hosts/hosts_suite.h"
#include "tests/support/http_client.h"

namespace layerlane::test {

class HostFaultsTest : public HostsSuite {
    Q_OBJECT

    static constexpr int patience = 15000;

    void bringAbout(const QString& fault) {
        const pid_t engine = computers_->enginesOn("barn").at(1);
        if (fault == "dies") ::kill(engine, SIGKILL);
        if (fault == "is frozen") ::kill(engine, SIGSTOP);
        if (fault == "is cut off") computers_->setWired("barn", false);
        if (fault != "hangs in its work") return;
        // This stops the thread that computes, and leaves those of the link running.
        tracer_ = std::jthread([engine] {
            ::ptrace(PTRACE_SEIZE, engine, 0, 0);
            ::ptrace(PTRACE_INTERRUPT, engine, 0, 0);
            for (int status = 0; ::waitpid(engine, &status, __WALL) == engine && WIFSTOPPED(status);) {
            }
        });
    }

    static RunInputs turnAfter(const std::vector<int64_t>& tokens) {
        RunInputs inputs{at::tensor(tokens, at::kLong).unsqueeze(0), {}, 6};
        inputs.keptContext = 60;
        return inputs;
    }

    std::jthread tracer_;

private Q_SLOTS:
    void cleanup() {
        tracer_ = {};
        computers_->setWired("barn", true);
    }

    void aFaultIsNamedInTimeAndCostsOnlyTheTurn_data() {
        QTest::addColumn<QString>("fault");
        QTest::addColumn<QString>("words");
        QTest::newRow("dies") << "dies" << "The engine on barn was killed";
        QTest::newRow("is frozen") << "is frozen" << "barn has not answered";
        QTest::newRow("hangs in its work") << "hangs in its work" << "The engine on barn has ended. It hangs";
        QTest::newRow("is cut off") << "is cut off" << "barn has not answered";
    }
    void aFaultIsNamedInTimeAndCostsOnlyTheTurn() {
        QFETCH(const QString, fault);
        QFETCH(const QString, words);
        Engine engine(1);
        const ModelReference reference = fixtureModel("smollm2");
        OpenModel& model = engine.open(reference);
        std::vector<int64_t> said =
            runAlone(engine, reference, turnAfter({3, 9, 4, 7})).result.sequences.front();
        said.push_back(5);
        model.dropKeptSession();
        const Generated expected = runAlone(engine, reference, turnAfter(said));

        const Plan plan = goingRound(model.outline(), {Host(), attic(), barn()});
        runPlan(engine, reference, plan, turnAfter({3, 9, 4, 7}));
        std::optional<std::chrono::steady_clock::time_point> struck;
        RunListeners listeners;
        listeners.token = [&](int64_t /*token*/) {
            if (struck) return true;
            struck = std::chrono::steady_clock::now();
            bringAbout(fault);
            QTest::qSleep(100);
            return true;
        };
        VERIFY_THROWS(HostLost, words.toStdString(), runModel(model, turnAfter(said), listeners));
        const auto start = struck.value_or(std::chrono::steady_clock::time_point());
        QVERIFY(secondsSince(start) < 15);
        QTRY_VERIFY_WITH_TIMEOUT(computers_->enginesOn("barn").empty(), patience);
        QCOMPARE(computers_->enginesOn("attic").size(), 2);

        // The same plan is still in force, and the turn is asked again.
        computers_->setWired("barn", true);
        QVERIFY(model.plan() == plan);
        const RunResult again = runModel(model, turnAfter(said));
        QCOMPARE(again.sequences, expected.result.sequences);
        QCOMPARE(again.cachedTokens, 0);
    }

    void whileAModelIsPlacedAHangIsNamedAndALongWaitIsNot() {
        const TemporaryFolder folder(computers_->privateFolder());
        const ModelReference reference = modelLike("llama", Json::object(), folder.path());
        Engine engine(1);
        const Plan plan = goingRound(engine.open(reference).outline(), {Host(), barn()});
        const std::filesystem::path sent = computers_->home("barn") / ".cache/layerlane/sent/to-barn";
        createFolder(sent);
        std::optional<FileLock> anotherEngine(std::in_place, sent / "lock", [] {});

        std::optional<std::chrono::steady_clock::time_point> struck;
        const Progress hangAfterWaiting{[&](const std::string& stage, int64_t /*done*/, int64_t /*total*/) {
            if (struck || stage.find("Waiting for another engine") == std::string::npos) return;
            std::this_thread::sleep_for(Link::longestSilence + std::chrono::seconds(1));
            struck = std::chrono::steady_clock::now();
            bringAbout("hangs in its work");
        }};
        VERIFY_THROWS(HostLost, "The engine on barn has ended. It hangs",
                      engine.place(plan, withBoth(), turnAfter({3, 9}).shape(), "It", hangAfterWaiting));
        const double seconds = secondsSince(struck.value_or(std::chrono::steady_clock::time_point()));
        QVERIFY2(seconds > 5 && seconds < 15, formatNumber(seconds).c_str());
        QTRY_VERIFY_WITH_TIMEOUT(computers_->enginesOn("barn").empty(), patience);

        anotherEngine.reset();
        const RunResult spread = runPlan(engine, reference, plan, turnAfter({3, 9})).result;
        QCOMPARE(spread.sequences, runAlone(engine, reference, turnAfter({3, 9})).result.sequences);
    }

    void aComputerThatIsAddedAgainGetsItsBlocksBack() {
        Engine engine(1);
        const ModelReference reference = fixtureModel("smollm2");
        OpenModel& model = engine.open(reference);
        const RunResult first =
            runPlan(engine, reference, goingRound(model.outline(), {Host(), barn()}), turnAfter({3, 9}))
                .result;
        bringAbout("dies");
        QTRY_VERIFY(computers_->enginesOn("barn").empty());
        QTest::qWait(1500);
        engine.connect(withBoth().hosts.back(), withBoth());
        QCOMPARE(runModel(model, turnAfter({3, 9})).sequences, first.sequences);
    }

    void theEndpointAnswersAgainAfterAFault() {
        const TemporaryFolder folder;
        writeTextFile(folder.path() / "map.json", R"({"": "cpu", "model.layers.1": "barn/cpu"})");
        const ScopedVariables key(std::map<std::string, std::string>{{"LAYERLANE_API_KEY", testKey}});
        CommandLine api(
            folder.path(),
            "api demo --json --port 0 --context 64 --device-map map.json --host barn --host-program " +
                CommandLine::usualProgram());
        while (!api.canReadLine()) QVERIFY2(api.waitForReadyRead(120000), api.readAllStandardError());
        const std::string url = parseJson(api.readLine().toStdString(), "Its first line")["url"];
        const auto complete = [&] {
            const std::string body = R"({"prompt": [1, 2, 3], "max_tokens": 4, "temperature": 0})";
            return HttpClient(url).send(HttpClient::request("POST /v1/completions", body)).receive().json();
        };
        const Json first = complete();
        COMPARE_JSON(first["usage"]["completion_tokens"], 4);
        bringAbout("dies");
        QTRY_VERIFY(computers_->enginesOn("barn").empty());
        QTest::qWait(1500);
        COMPARE_JSON(complete()["choices"], first["choices"]);

        // Nothing outlives a leader that is killed, either.
        api.kill();
        api.waitForFinished();
        QTRY_VERIFY_WITH_TIMEOUT(computers_->enginesOn("barn").empty(), patience);
    }
};

LAYERLANE_SUITE(HostFaultsTest)

}  // namespace layerlane::test

#include "host_faults_test.moc"
