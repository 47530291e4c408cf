#include <thread>

#include "core/plan/cost/prediction.h"
#include "core/plan/planners/planner.h"
#include "tests/core/toy_outline.h"
#include "tests/engine/command_line.h"
#include "tests/engine/speedups/support.h"

namespace layerlane::test {

class SpeedupPlanningTest : public QObject {
    Q_OBJECT

    /// 16 GB in bfloat16.
    const Json config_ = {{"model_type", "llama"},      {"dtype", "bfloat16"},
                          {"vocab_size", 128256},       {"hidden_size", 4096},
                          {"intermediate_size", 14336}, {"num_hidden_layers", 32},
                          {"num_key_value_heads", 8},   {"max_position_embeddings", 32768}};
    const Outline dense_ = outlineFor(config_);

    struct Planned {
        Layout layout;
        Fit fit;
        Prediction prediction;

        Planned(const Outline& outline, const Machine& machine, const Workload& workload)
            : layout(outline, makePlan(outline, machine, PlanRequest::of(workload))),
              fit(layout, machine, workload.plannedShape()),
              prediction(layout, machine, workload.timedShape(), &fit) {}

        int64_t weightsOn(Lane lane) const { return fit.lanes().at(lane).weights; }
    };

    static Machine withRam(int64_t gibibytes) { return toyMachine({{Lane::cpu(), gibibytes * gibibyte}}); }
    static Machine withCard(const char* card, int64_t ram) {
        return withRam(ram).with({.described = {{"gpus", Json::array({card})}}});
    }

private Q_SLOTS:
    void packingKeepsAThirdMoreOffTheDisk() {
        const auto heldInRam = [&](PackChoice pack) {
            const Planned planned(dense_, withRam(8), {.speedups = {pack, DraftChoice::Off}});
            return static_cast<double>(dense_[rootModule].bytes - planned.weightsOn(Lane::disk()));
        };
        QCOMPARE_GE(heldInRam(PackChoice::Auto) / heldInRam(PackChoice::Off), 1.28);
    }

    void standInsAreChosenOnlyWhereTheyGain() {
        const Planned tight(dense_, withRam(8), {.maxNewTokens = 256});
        QVERIFY(tight.fit.fits() && tight.prediction.drafts &&
                tight.prediction.drafts->source == DraftSource::StandIns);
        QVERIFY(!Planned(dense_, withRam(32), {.maxNewTokens = 256}).prediction.drafts);
        QVERIFY(!Planned(dense_, withRam(8), {.maxNewTokens = 256, .batch = 2}).prediction.drafts);
    }

    void theDefaultIsNeverPredictedToLose() {
        for (const Machine& machine : {withRam(2), withRam(8), withRam(14), withRam(32),
                                       withCard("rtx3060", 8), withCard("rtx3060", 64)}) {
            const Planned usual(dense_, machine, {});
            QVERIFY(usual.fit.fits());
            QCOMPARE_LE(
                usual.prediction.totalSeconds(),
                1.001 * Planned(dense_, machine, {.speedups = Speedups::none()}).prediction.totalSeconds());
        }
    }

    void aLongPromptGoesToTheCardWhileTokensStayOnTheCpu() {
        const Machine machine = withCard("rtx3060", 64);
        const Workload workload{
            .maxNewTokens = 256, .context = 8192, .speedups = {.draft = DraftChoice::Off}};
        const Planned planned(dense_, machine, workload);
        QVERIFY(std::ranges::any_of(planned.layout.placements(),
                                    [](const Placement& each) { return each.promptOn.isGpu(); }));
        const Plan plan = planned.layout.toPlan();
        const auto runningAllOn = [&](Lane lane) {
            return Prediction(Layout(dense_, runningOn(plan, planned.layout, {rootModule}, lane)), machine,
                              workload.timedShape());
        };
        QCOMPARE_LT(2 * planned.prediction.prompt.seconds(), runningAllOn(Lane::cpu()).prompt.seconds());
        QCOMPARE_LT(planned.prediction.token.seconds(), runningAllOn(Lane::gpu(0)).token.seconds());
    }

    void theCommandLineSaysWhatWasChosenAndEarned() {
        const TemporaryFolder folder;
        wideModel("llama", folder.path());
        const auto cli = [&](const QString& line) { return CommandLine(folder.path(), line).finish(); };
        const QString run = "run . --input-ids 3,9,4,3,9,7,3,9 --max-new-tokens 12 --simulate-gpus 0 ";
        const Json plain = cli(run + "--pack off --draft off --json").json();
        COMPARE_JSON(plain["drafts"]["source"], "none");
        for (const char* flags : {"", "--pack all", "--draft lookup", "--draft self", "--draft ."})
            COMPARE_JSON(cli(run + flags + " --json").json()["token_ids"], plain["token_ids"]);
        const std::string text = cli(run + "--pack all --draft .").output;
        VERIFY_CONTAINS(text, "of bf16 is kept in");
        VERIFY_CONTAINS(text, "Drafts: Tokens are guessed from the draft");
        VERIFY_CONTAINS(cli(run + "--draft nowhere/at/all").errors, "The draft cannot be opened");
    }

    void besideBusyProgramsItTakesFewerThreadsAndGivesTheSameBits() {
        const TemporaryFolder folder;
        const auto runInto = [&](const QString& file, const QString& flags) {
            const QString ids = QStringList(67, "5,9,11").join(',');
            return CommandLine(
                       folder.path(),
                       "run demo --simulate-gpus 0 --draft off --max-new-tokens 40 --json --input-ids " +
                           ids + " --outputs " + file + flags)
                .finish()
                .json();
        };
        std::vector<std::jthread> busy;
        while (busy.size() < std::thread::hardware_concurrency())
            busy.emplace_back([](const std::stop_token& stop) {
                while (!stop.stop_requested()) {
                }
            });
        const Json beside = runInto("busy.safetensors", "");
        busy.clear();
        if (beside["most_threads"] == 1) QSKIP("There is only one thread to take.");
        QVERIFY(beside["threads"] < beside["most_threads"]);
        runInto("alone.safetensors", QString(" --threads %1").arg(beside["most_threads"].get<int>()));
        QVERIFY(bytesOfFile(folder.path() / "busy.safetensors") ==
                bytesOfFile(folder.path() / "alone.safetensors"));
    }

    void exportsCountOnNoneOfIt() {
        const TemporaryFolder folder;
        const auto cli = [&](const QString& line) { return CommandLine(folder.path(), line).finish(); };
        writeTextFile(folder.path() / "config.json", dumpJson(config_));
        const QString machine = " --simulate-gpus 0 --max-memory cpu=13GiB";
        // Packed, and with the draft, it is all in RAM; as it is stored, it would not fit.
        Json small = config_;
        small.update({{"hidden_size", 256}, {"intermediate_size", 512}, {"num_hidden_layers", 2}});
        createFolder(folder.path() / "small");
        writeTextFile(folder.path() / "small/config.json", dumpJson(small));
        const Json planned = cli("plan . --draft ./small -o own.layerlane --json" + machine).json();
        QVERIFY(planned["fits"] == true && planned["lanes"]["disk"]["weight_bytes"] == 0);
        const CommandLine::Outcome kept = cli("export own.layerlane --to accelerate");
        COMPARE_JSON(kept.json(), Json({{"", "cpu"}}));
        VERIFY_CONTAINS(kept.errors, "As accelerate runs it");

        const CommandLine::Outcome fresh = cli("export . --to accelerate" + machine);
        VERIFY_CONTAINS(fresh.output, "disk");
        QVERIFY(fresh.errors.find("As accelerate runs it") == std::string::npos);
    }
};

LAYERLANE_SUITE(SpeedupPlanningTest)

}  // namespace layerlane::test

#include "speedup_planning_test.moc"
