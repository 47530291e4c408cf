#include <random>

#include "core/base/platform/temporary_folder.h"
#include "core/checkpoint/sharing/partial_copy.h"
#include "core/plan/cost/prediction.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/fused_outline.h"
#include "core/plan/host_share.h"
#include "core/plan/machine/machine_description.h"
#include "core/plan/planners/planner.h"
#include "core/plan/project/project.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// Planning for several computers, against arithmetic.
class HostsPlanTest : public QObject {
    Q_OBJECT

    static constexpr int blockCount = 12;
    static constexpr int64_t hiddenBytes = 8192;
    static constexpr int64_t blockBytes = 256 * mebibyte;

    static Outline decoder(bool linksBlocks = false) {
        std::vector<OutlineModule> modules{
            {.role = ModuleRole::Pipeline, .demands = {.takesChunks = true, .linksBlocks = linksBlocks}}};
        const auto addMatrix = [&](const std::string& path, int64_t rows) -> ModuleDemands& {
            modules.push_back(
                {.path = path,
                 .demands = {.inputBytes = hiddenBytes, .outputBytes = hiddenBytes, .takesRows = true},
                 .tensors = {{path + ".weight", {rows, 4096}, "float16", rows * 8192, path + ".weight"}}});
            return modules.back().demands;
        };
        addMatrix("embed", 1024).gathersRows = true;
        modules.push_back({.path = "layers", .role = ModuleRole::List});
        for (int block = 0; block < blockCount; ++block) {
            const std::string path = concat("layers.", block);
            modules.push_back(
                {.path = path, .demands = {.inputBytes = hiddenBytes, .outputBytes = hiddenBytes}});
            addMatrix(path + ".attn", 16384).cacheBytesPerToken = 1024;
            addMatrix(path + ".mlp", 16384);
        }
        addMatrix("head", 1024).makesLogits = true;
        return Outline(std::move(modules));
    }

    static Host named(const std::string& name) { return Host::named(name).value_or(Host()); }
    static Placement cpuOf(const std::string& name) { return Placement::cpu().onHost(named(name)); }

    /// Like computers, named "a", "b" and so on beside this one.
    static Machine computers(int count, int64_t budget, const LinkRates& link = {}) {
        Machine one{{MachineLane::cpu(budget, budget, 8), MachineLane::disk()}};
        one.lanes.front().budget = budget;
        Machine all = one;
        for (int other = 1; other < count; ++other)
            all.add(named(concat(static_cast<char>('a' + other - 1))), one, link);
        return all;
    }

    /// Four blocks each.
    static Plan inThirds() {
        Plan plan{{"", Placement::cpu()}};
        for (int block = 4; block < blockCount; ++block)
            plan.set(concat("layers.", block), cpuOf(block < 8 ? "a" : "b"));
        return plan;
    }

    Layout fastest(const Machine& machine, const RunShape& shape = {.promptTokens = 16, .newTokens = 100},
                   const Plan& earlier = {}) const {
        return {outline_,
                makePlan(outline_, machine, {.fitShape = shape, .timeShape = shape, .earlier = earlier})};
    }

    const Outline outline_ = decoder();

private Q_SLOTS:
    void aLaneNamesItsComputer() {
        for (const char* key : {"attic/cpu", "me@10.0.0.2:2222/1", "[::1]/disk"})
            QCOMPARE(Lane::parse(key).value_or(Lane()).key(), key);
        QCOMPARE(Lane::parse(" Attic / CUDA:1 ").value_or(Lane()).label(), "Attic GPU 1");
        for (const char* text : {"/cpu", "a/b/cpu", "a b/cpu", "-o/cpu", "attic/", "attic"})
            QVERIFY(!Lane::parse(text));
        QVERIFY(Lane::disk() < Lane::gpu(0).on(named("node2")) && named("node2") < named("node10"));
        QCOMPARE(MachineSettings::parseBudgets("cpu=1GiB,me@box:22/cpu=2GiB")
                     .at(Lane::cpu().on(named("me@box:22"))),
                 2 * gibibyte);
    }

    void onlyWholeBlocksGoToAnotherComputer() {
        const auto layoutWith = [&](const char* path, const Placement& place) {
            return Layout(outline_, {{"", Placement::cpu()}, {path, place}});
        };
        VERIFY_THROWS(InputError, "apart from its block", layoutWith("layers.2.mlp", cpuOf("a")));
        VERIFY_THROWS(InputError, "stay on this one", layoutWith("head", cpuOf("a")));
        VERIFY_THROWS(InputError, "used where they are kept",
                      layoutWith("layers.2", {cpuOf("a").lane, Lane::cpu()}));
        VERIFY_THROWS(InputError, "share more than the hidden state", Layout(decoder(true), inThirds()));
        VERIFY_THROWS(InputError, "--host b",
                      Layout(outline_, inThirds()).requireLanes(computers(2, gibibyte)));

        const Plan local{{"", Placement::cpu()}};
        const Layout all(
            outline_, movedToLane(local, Layout(outline_, local), {rootModule}, Lane::disk().on(named("a"))));
        QCOMPARE(stagesOf(all),
                 (std::vector<HostStage>{{Host(), 0, 0}, {named("a"), 0, 12}, {Host(), 12, 12}}));
        const ModuleId part = outline_.find("layers.2.mlp").value_or(rootModule);
        QVERIFY(whyCannotMove(all, {part}, cpuOf("a").lane).empty());
        VERIFY_CONTAINS(whyCannotMove(all, {part}, Lane::cpu()), "whole blocks only");
        QVERIFY(movedToLane(all.toPlan(), all, {part}, Lane::cpu()) == all.toPlan());
        QVERIFY(!Layout(outline_, withoutMissingGpus(inThirds(), computers(1, gibibyte))).usesOtherHosts());
    }

    void eachComputerHoldsItsOwnWeightsAndCache() {
        const Fit fit(Layout(outline_, inThirds()), computers(4, gibibyte),
                      {.promptTokens = 900, .newTokens = 100});
        for (const char* name : {"a", "b"}) {
            const LaneUse& use = fit.lanes().at(cpuOf(name).lane);
            QCOMPARE(use.weights, 4 * blockBytes);
            QCOMPARE(use.cache, 4 * 1000 * 1024);
            // The whole prompt may wait there.
            QVERIFY(use.working >= 900 * hiddenBytes);
        }
        QCOMPARE(fit.lanes().at(Lane::cpu()).weights, 4 * blockBytes + 16 * mebibyte);
        QCOMPARE(fit.lanes().at(cpuOf("c").lane).total(), 0);
        QCOMPARE(fit.overBudget().size(), 3);
        VERIFY_CONTAINS(fit.describeShortfall(), "b CPU needs");
    }

    void aTokenCrossesEachLinkTwice() {
        const LinkRates link{.delaySeconds = 5e-3, .bytesPerSecond = 1e8};
        const Machine machine = computers(3, 8 * gibibyte, link);
        const RunShape shape{.promptTokens = 16, .newTokens = 10};
        const Prediction alone(Layout(outline_, {{"", Placement::cpu()}}), machine, shape);
        const Prediction spread(Layout(outline_, inThirds()), machine, shape);
        const double crossings = 4 * (5e-3 + hiddenBytes / 1e8);
        QCOMPARE(spread.token.modules[rootModule].network, crossings);
        QVERIFY(std::abs(spread.token.seconds() - alone.token.seconds() - crossings) < 1e-4);
        QCOMPARE(
            Prediction(Layout(outline_, inThirds()), computers(3, 8 * gibibyte, {.delaySeconds = 1}), shape)
                .token.limit.describe(),
            "the link to a");
    }

    void aLongPromptGainsFromThePipeline() {
        const Machine machine = computers(3, 8 * gibibyte, {.delaySeconds = 1e-6, .bytesPerSecond = 1e12});
        const RunShape shape{.promptTokens = 5120, .newTokens = 1};
        const double alone =
            Prediction(Layout(outline_, {{"", Placement::cpu()}}), machine, shape).prompt.seconds();
        // Ten chunks through three equal stages take twelve turns, in place of thirty.
        QVERIFY(std::abs(Prediction(Layout(outline_, inThirds()), machine, shape).prompt.seconds() / alone -
                         0.4) < 0.01);
        QCOMPARE(otherHostsOf(fastest(machine, shape)).size(), 2);
    }

    void fastestUsesAnotherComputerOnlyWhereItPays() {
        QVERIFY(!fastest(computers(3, 8 * gibibyte)).usesOtherHosts());
        QVERIFY(!fastest(computers(3, 1300 * mebibyte, {.delaySeconds = 1})).usesOtherHosts());
        QCOMPARE(otherHostsOf(fastest(computers(5, 2 * gibibyte))).size(), 1);

        const Machine three = computers(3, 1300 * mebibyte);
        const Layout spread = fastest(three);
        const Fit fit(spread, three, {.promptTokens = 16, .newTokens = 100});
        QCOMPARE(stagesOf(spread).size(), 4);
        QVERIFY(fit.fits());
        for (const auto& [lane, use] : fit.lanes()) QVERIFY(!lane.isDisk() || use.weights <= 8 * mebibyte);

        Machine withFarOne = computers(2, 2 * gibibyte);
        withFarOne.add(named("far"), withFarOne.of({}), {.delaySeconds = 0.2});
        withFarOne.links.at(named("a")).delaySeconds = 1e-3;
        QCOMPARE(otherHostsOf(fastest(withFarOne)), std::set{named("a")});
    }

    void aCardOnAnotherComputerBeatsThisOnesRam() {
        Machine machine = computers(1, 8 * gibibyte);
        Machine server = machine;
        server.lanes.insert(server.lanes.begin(),
                            MachineLane::describedGpu(0, "", 8 * gibibyte, Rates::typicalGpu()));
        machine.add(named("a"), server, {});
        const Layout layout = fastest(machine);
        QCOMPARE(layout.laneOf(outline_.blockList()), Lane::gpu(0).on(named("a")));
    }

    void aPinnedBlockStaysOnItsComputer() {
        Placement pinned = cpuOf("b");
        pinned.pinned = true;
        const Plan earlier{{"", Placement::cpu()}, {"layers.5", pinned}, {"layers.6", cpuOf("a")}};
        const Machine machine = computers(3, 8 * gibibyte);
        QCOMPARE(stagesOf(fastest(machine, {.promptTokens = 16, .newTokens = 100}, earlier)),
                 (std::vector<HostStage>{{Host(), 0, 5}, {named("b"), 5, 6}, {Host(), 6, 12}}));
        const Plan theirs = makePlan(outline_, machine, {.strategy = Strategy::Balanced, .earlier = earlier});
        QVERIFY(!Layout(outline_, theirs).usesOtherHosts());
        // Unless that computer is not there.
        QVERIFY(!fastest(computers(2, 8 * gibibyte), {.promptTokens = 16, .newTokens = 100}, earlier)
                     .usesOtherHosts());
    }

    void fusingMovesNothingToAnotherComputer() {
        const FusedOutline fused{outline_, {{"layers.4.both", {"layers.4.attn", "layers.4.mlp"}}}};
        Plan plan = inThirds();
        plan.set("layers.4.mlp", Placement::gpu(0).onHost(named("a")));
        const Layout layout(outline_, fused.keepingJointsWhole(plan, Lane::disk()));
        QCOMPARE(layout.laneOf(outline_.find("layers.4").value_or(rootModule)), Lane::disk().on(named("a")));
    }

    void aDescribedMachineHasSeveralComputers() {
        const Json words =
            MachineDescription::fromArgument("16 computers, each with 2x RTX 3090, 128 GB, 10 GbE");
        const Machine machine = computers(2, gibibyte).with({.described = words});
        QCOMPARE(machine.links.size(), 15);
        QCOMPARE(machine.gpuCount(named("host15")), 2);
        QCOMPARE(machine.find(cpuOf("host7").lane)->capacity, 128 * gibibyte);
        QCOMPARE(machine.linkTo(named("host1")).bytesPerSecond, 10e9 / 8 * 0.9);
        const Json sent = machine.toJson();
        COMPARE_JSON(Machine::fromJson(JsonView(sent, "")).toJson(), sent);

        const auto read = [](const char* text) {
            const Json json = parseJson(text, "machine.json");
            return MachineDescription::fromWritten(JsonView(json, "machine.json"));
        };
        QCOMPARE(
            read(R"({"hosts": [{"name": "nas", "link": {"delay_ms": 2}}]})").others.at(0).link().delaySeconds,
            2e-3);
        VERIFY_THROWS(InputError, "Did you mean 'delay_ms'",
                      read(R"({"hosts": [{"name": "a", "link": {"delay": 2}}]})"));
        VERIFY_THROWS(InputError, "no other computer has",
                      read(R"({"hosts": [{"name": "a", "count": 2}, {"name": "a1"}]})"));
        VERIFY_THROWS(InputError, "at most 255",
                      read(R"({"hosts": [{"name": "a", "count": 255}, {"name": "b"}]})"));
    }

    void aProjectKeepsItsComputersButNotTheWayIn() {
        const TemporaryFolder folder;
        const std::filesystem::path sample = fixture("projects/version-5.layerlane");
        Project project = Project::load(sample);
        QCOMPARE(project.machine.hosts,
                 (std::vector<AddedHost>{{named("attic"), "/models/smol"}, {named("me@barn:2222")}}));
        QCOMPARE(project.machine.budgets.at(cpuOf("attic").lane), 2 * gibibyte);
        QCOMPARE(*project.active().plan.find("model.layers.1"),
                 Placement::disk(Lane::gpu(0).on(named("attic"))));
        project.machine.hosts.front().access = AddedHost::Access{"/bin/engine", true};
        project.save(folder.path() / "p.layerlane");
        QCOMPARE(readTextFile(folder.path() / "p.layerlane"), readTextFile(sample));
        const Json request = project.machine.toJson(MachineSettings::For::Engine);
        QVERIFY(MachineSettings::fromJson(JsonView(request, ""), MachineSettings::For::Engine) ==
                project.machine);
        QVERIFY(!MachineSettings::fromJson(JsonView(request, "")).hosts.front().access);
    }

    void otherToolsAreNotToldOfOtherComputers() {
        const Layout layout(outline_, inThirds());
        const Machine machine = computers(3, 8 * gibibyte);
        const Workload workload;
        const ModelReference model;
        VERIFY_THROWS(InputError, "several computers",
                      exportPlan(PlanFormat::Accelerate, {layout, machine, workload, model}));
        VERIFY_CONTAINS(exportPlan(PlanFormat::Csv, {layout, machine, workload, model}).text, "b/cpu");
    }

    void byteRangesAgreeWithASetOfBytes() {
        std::mt19937 random(5);
        ByteRanges ranges;
        std::set<int64_t> bytes;
        for (int step = 0; step < 2000; ++step) {
            const auto begin = static_cast<int64_t>(random() % 100);
            const int64_t end = begin + static_cast<int64_t>(random() % 12);
            const bool adds = random() % 2 == 0;
            adds ? ranges.add(begin, end) : ranges.remove(begin, end);
            for (int64_t byte = begin; byte < end; ++byte) {
                bytes.erase(byte);
                if (adds) bytes.insert(byte);
            }
            ByteRanges::Ends expected;
            for (const int64_t byte : bytes) {
                (!expected.empty() && expected.rbegin()->second == byte ? expected.rbegin()->second
                                                                        : expected[byte]) = byte + 1;
            }
            QVERIFY(ranges.ends() == expected);
        }
    }

    void aPartialCopyKnowsWhatItHasEvenIfItsJournalWasCutShort() {
        const TemporaryFolder folder;
        const std::filesystem::path journal = folder.path() / "journal";
        ByteRanges all;
        all.add(0, 100);
        const auto missing = [&](const char* identity) {
            return PartialCopy(folder.path() / "copy", journal, 100, identity).missingOf(all).ends();
        };
        const std::string ten(10, 'x');
        PartialCopy(folder.path() / "copy", journal, 100, "one").write(20, std::as_bytes(std::span(ten)));
        writeTextFile(journal, readTextFile(journal) + "30 9");
        QVERIFY(missing("one") == (ByteRanges::Ends{{0, 20}, {30, 100}}));
        QVERIFY(missing("another") == all.ends());
    }
};

LAYERLANE_SUITE(HostsPlanTest)

}  // namespace layerlane::test

#include "hosts_plan_test.moc"
