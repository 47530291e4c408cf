#include "core/plan/planners/planner.h"

#include "core/plan/cost/fit.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/machine/machine_description.h"
#include "core/plan/stored_form.h"
#include "tests/core/toy_outline.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// On the outlines of real architectures.
class PlannerTest : public QObject {
    Q_OBJECT

    static Outline llama(int64_t layers, int64_t vocabulary = 32000, int64_t hidden = 4096,
                         bool tied = false) {
        return outlineFor({{"model_type", "llama"},
                           {"vocab_size", vocabulary},
                           {"hidden_size", hidden},
                           {"intermediate_size", hidden * 7 / 2},
                           {"num_hidden_layers", layers},
                           {"num_key_value_heads", 8},
                           {"tie_word_embeddings", tied}});
    }

    static Machine cards(const Json& gpus, int64_t ram) {
        return toyMachine({{Lane::cpu(), ram}}).with({.described = {{"gpus", gpus}}});
    }

    static Layout fastest(const Outline& outline, const Machine& machine,
                          const PlanRequest& request = PlanRequest::of({})) {
        return {outline, makePlan(outline, machine, request)};
    }

    static int64_t weightsOn(Lane lane, const Layout& layout) {
        return Fit(layout, {}, {}).lanes().contains(lane) ? Fit(layout, {}, {}).lanes().at(lane).weights : 0;
    }

    static const Placement& at(const Layout& layout, const std::string& path) {
        return layout[layout.outline().find(path).value_or(rootModule)];
    }

    /// Infinite if it does not fit.
    static double secondsOf(const Layout& layout, const Machine& machine, const PlanRequest& request) {
        return Fit(layout, machine, request.fitShape).fits()
                   ? Prediction(layout, machine, request.timeShape).totalSeconds()
                   : HUGE_VAL;
    }

    static Machine randomMachine(int gpus, int64_t modelBytes, std::mt19937& random) {
        const auto around = [&](double value) {
            return value * std::exp(static_cast<double>(random() % 300) / 100 - 1.5);
        };
        std::map<Lane, int64_t> budgets{
            {Lane::cpu(),
             64 * mebibyte + static_cast<int64_t>(around(0.3 * static_cast<double>(modelBytes)))}};
        for (int gpu = 0; gpu < gpus; ++gpu)
            budgets[Lane::gpu(gpu)] = static_cast<int64_t>(around(0.3 * static_cast<double>(modelBytes)));
        Machine machine = toyMachine(budgets);
        for (MachineLane& lane : machine.lanes) {
            for (double* rate : {&lane.rates.bytesPerSecond, &lane.rates.halfOperationsPerSecond,
                                 &lane.rates.copyBytesPerSecond})
                *rate = around(*rate);
        }
        return machine;
    }

    static PlanRequest randomRequest(std::mt19937& random) {
        return PlanRequest::of(
            {.maxNewTokens = 1 << random() % 8, .batch = 1 << random() % 3, .context = 16 << random() % 7});
    }

    /// A table, matrices of assorted sizes in blocks of one or two, and a head.
    static Outline smallOutline(int matrices, std::mt19937& random) {
        std::vector<OutlineModule> modules{{.role = ModuleRole::Pipeline}};
        const auto addMatrix = [&](const std::string& path) -> ModuleDemands& {
            const int64_t rows = 2048 * static_cast<int64_t>(1 + random() % 12);
            modules.push_back({.path = path,
                               .demands = {.inputBytes = 8192,
                                           .outputBytes = 8192,
                                           .cpuWorkingBytes = 24576,
                                           .gpuWorkingBytes = 8192,
                                           .takesRows = true}});
            modules.back().tensors = {
                {path + ".weight", {rows, 4096}, "bfloat16", rows * 8192, path + ".weight"}};
            return modules.back().demands;
        };
        addMatrix("embed").gathersRows = true;
        modules.push_back({.path = "layers", .role = ModuleRole::List});
        for (int block = 0; matrices > 0; ++block) {
            modules.push_back(
                {.path = concat("layers.", block),
                 .demands = {.cacheBytesPerToken = 4096, .inputBytes = 8192, .outputBytes = 8192}});
            for (int part = 1 + static_cast<int>(random() % 2); part > 0 && matrices > 0; --part, --matrices)
                addMatrix(concat("layers.", block, ".", part));
        }
        addMatrix("head").makesLogits = true;
        return Outline(std::move(modules));
    }

    static double exhaustiveSeconds(const Outline& outline, const Machine& machine,
                                    const PlanRequest& request) {
        std::vector<Placement> choices{Placement::cpu(), Placement::disk()};
        for (int gpu = 0; gpu < machine.gpuCount(); ++gpu)
            choices.insert(choices.end(), {Placement::gpu(gpu), Placement::cpu(Lane::gpu(gpu)),
                                           Placement::disk(Lane::gpu(gpu))});
        std::vector<Placement> placements(outline.size());
        const std::function<double(ModuleId)> bestFrom = [&](ModuleId id) {
            if (id == outline.size()) return secondsOf(Layout::of(outline, placements), machine, request);
            if (outline[id].tensors.empty()) return bestFrom(id + 1);
            double best = HUGE_VAL;
            for (const Placement& choice : choices) {
                placements[id] = choice;
                best = std::min(best, bestFrom(id + 1));
            }
            return best;
        };
        return bestFrom(rootModule);
    }

private Q_SLOTS:
    void theCompatibleStrategiesAgreeWithAccelerate() {
        const Json cases = readJsonFile(fixture("accelerate_maps.json"));
        QCOMPARE_GE(cases.size(), 200);
        for (const JsonView& each : JsonView(cases, "cases").elements()) {
            const Outline outline = outlineFor(each["config"].json(), each["dtype"].text());
            const PlanRequest request{.strategy =
                                          parseStrategy(each["strategy"].text()).value_or(Strategy::Fastest)};
            const Layout layout = fastest(outline, toyMachine(readBytesByLane(each["max_memory"])), request);
            std::vector<std::pair<int, Lane>> runs;
            for (ModuleId id = 0; id < outline.size(); ++id) {
                if (outline[id].tensors.empty()) continue;
                if (runs.empty() || runs.back().second != layout[id].lane)
                    runs.emplace_back(0, layout[id].lane);
                ++runs.back().first;
            }
            std::string lanes;
            for (const auto& [count, lane] : runs)
                lanes += concat(lanes.empty() ? "" : " ", count, "x", lane.key());
            QVERIFY2(lanes == each["lanes"].text(), concat(lanes, " for ", dumpJson(each.json())).c_str());
        }
    }

    void fastestIsWithinTwoPercentOfExhaustiveSearch() {
        std::mt19937 random(8);
        std::string misses;
        for (int trial = 0; trial < qEnvironmentVariable("LAYERLANE_TRIALS", "60").toInt(); ++trial) {
            const int gpus = trial % 3;
            const Outline outline = smallOutline(std::array{8, 4, 3}[gpus], random);
            const Machine machine = randomMachine(gpus, outline[rootModule].bytes, random);
            const PlanRequest request = randomRequest(random);
            const double ours = secondsOf(fastest(outline, machine, request), machine, request);
            const double best = exhaustiveSeconds(outline, machine, request);
            if (ours > 1.02 * best)
                misses +=
                    concat("trial ", trial, ": ", formatNumber(ours), " against ", formatNumber(best), ". ");
        }
        QVERIFY2(misses.empty(), misses.c_str());
    }

    void fastestIsNeverSlowerThanAnotherStrategyAndFitsIfAnythingDoes() {
        std::mt19937 random(9);
        for (int trial = 0; trial < 120; ++trial) {
            const Outline outline =
                llama(6 + trial % 11, trial % 3 == 0 ? 150000 : 32000, 2048, trial % 2 == 0);
            const Machine machine = randomMachine(trial % 4, outline[rootModule].bytes, random);
            PlanRequest request = randomRequest(random);
            const double ours = secondsOf(fastest(outline, machine, request), machine, request);
            QCOMPARE_LE(ours, 1.02 * secondsOf(Layout(outline, {{"", Placement::disk()}}), machine, request));
            for (const Strategy other : {Strategy::Sequential, Strategy::Balanced, Strategy::BalancedLow0}) {
                request.strategy = other;
                QCOMPARE_LE(ours, secondsOf(fastest(outline, machine, request), machine, request));
            }
        }
    }

    void aGpuSmallerThanALayerIsStillUsed() {
        const Outline outline = llama(8);
        const Machine machine = toyMachine({{Lane::gpu(0), 300 * mebibyte}, {Lane::cpu(), 64 * gibibyte}});
        QCOMPARE_GT(outline[outline.layers()[1]].bytes, 400 * mebibyte);
        const PlanRequest request = PlanRequest::of({.maxNewTokens = 256, .context = 300});
        const Layout layout = fastest(outline, machine, request);
        QCOMPARE_GT(weightsOn(Lane::gpu(0), layout), 220 * mebibyte);
        QVERIFY(Fit(layout, machine, request.fitShape).fits());
    }

    void aLargeVocabularyLeavesRoomForItsLogits() {
        const Outline outline = llama(8, 200000, 2048);
        const RunShape shape{4, 512, 0, true};
        const int64_t logits = int64_t{4} * 512 * 200000 * 2;
        const Machine machine = toyMachine({{Lane::gpu(0), 2 * gibibyte}, {Lane::cpu(), 64 * gibibyte}});
        const Layout layout = fastest(outline, machine, {shape, shape});
        QCOMPARE(at(layout, "lm_head").runsOn, Lane::gpu(0));
        QCOMPARE_LE(weightsOn(Lane::gpu(0), layout) + logits, 2 * gibibyte);
    }

    void aSlowCardBesideFastOnesGetsLess() {
        const Outline outline = llama(64);
        const Layout layout = fastest(outline, cards({"t4", "rtx-4080", "rtx-3080"}, 64 * gibibyte));
        QCOMPARE_GT(weightsOn(Lane::gpu(0), layout), 0);
        QCOMPARE_LT(weightsOn(Lane::gpu(0), layout), weightsOn(Lane::gpu(2), layout));
        QCOMPARE_GT(weightsOn(Lane::gpu(1), layout), 13 * gibibyte);
        QCOMPARE(weightsOn(Lane::gpu(0), fastest(llama(16), cards({"t4", "rtx-4080"}, 64 * gibibyte))), 0);
    }

    void aModelThatFitsNeverTouchesTheDisk() {
        const Outline outline = llama(12);
        for (const int64_t gpu : {int64_t{0}, gibibyte, 3 * gibibyte}) {
            Machine machine = toyMachine({{Lane::gpu(0), gpu}, {Lane::cpu(), 100 * gibibyte}});
            // Just enough RAM for the plan that has plenty.
            machine.lanes[1].budget = Fit(fastest(outline, machine), machine, Workload().plannedShape())
                                          .lanes()
                                          .at(Lane::cpu())
                                          .total();
            QCOMPARE(weightsOn(Lane::disk(), fastest(outline, machine)), 0);
        }
    }

    void theTableGoesToDiskFirstAndTheRestIsSpread() {
        const Outline outline = llama(32);
        const PlanRequest request =
            PlanRequest::of({.maxNewTokens = 100, .context = 128, .speedups = Speedups::none()});
        const Layout nearly =
            fastest(outline, toyMachine({{Lane::cpu(), outline[rootModule].bytes}}), request);
        QCOMPARE(weightsOn(Lane::disk(), nearly), int64_t{32000} * 4096 * 2);

        const Layout layout =
            fastest(outline, toyMachine({{Lane::cpu(), outline[rootModule].bytes * 4 / 5}}), request);
        QCOMPARE(at(layout, "model.embed_tokens").lane, Lane::disk());
        for (int quarter = 0; quarter < 4; ++quarter) {
            int64_t onDisk = 0;
            for (ModuleId id = outline.layers()[1 + 8 * quarter]; id < outline.layers()[9 + 8 * quarter];
                 ++id)
                onDisk += layout[id].lane.isDisk() ? storedBytes(outline[id], layout[id]) : 0;
            QCOMPARE_GT(onDisk, weightsOn(Lane::disk(), layout) / 8);
        }
    }

    void aLargeHeadDoesNotLeaveTheBudgetUnused() {
        const Outline outline = outlineFor({{"model_type", "gpt2"}}, "float32");
        for (int64_t budget = 220 * mebibyte; budget < 480 * mebibyte; budget += 10 * mebibyte) {
            const Machine machine = toyMachine({{Lane::cpu(), budget}});
            const PlanRequest request = PlanRequest::of({.context = 64, .speedups = Speedups::none()});
            const int64_t needed = Fit(fastest(outline, machine, request), machine, request.fitShape)
                                       .lanes()
                                       .at(Lane::cpu())
                                       .total();
            // Its largest matrix but the head has 9 MiB.
            QVERIFY2(needed <= budget && needed > budget - 10 * mebibyte,
                     concat(needed, " of ", budget).c_str());
        }
    }

    void longPromptsStreamAndLongAnswersComputeOnTheCpu() {
        const Outline outline = llama(32);
        const Machine machine = toyMachine({{Lane::gpu(0), 4 * gibibyte}, {Lane::cpu(), 64 * gibibyte}});
        const auto firstLayerFor = [&](const Workload& workload) {
            return at(fastest(outline, machine, PlanRequest::of(workload)), "model.layers.0.mlp.up_proj");
        };
        const Placement forPrompt = firstLayerFor({.maxNewTokens = 2, .context = 2048});
        QVERIFY(forPrompt.lane.isCpu() && (forPrompt.runsOn.isGpu() || forPrompt.promptOn.isGpu()));
        const Placement forAnswer =
            firstLayerFor({.maxNewTokens = 500, .context = 512, .speedups = Speedups::unasked()});
        QVERIFY(forAnswer.lane.isCpu() && forAnswer.runsOn.isCpu());
    }

    void pinsAndPrecisionsStay() {
        const Outline outline = llama(12);
        const Machine machine = toyMachine({{Lane::gpu(0), 2 * gibibyte}, {Lane::cpu(), 2 * gibibyte}});
        const Placement onDisk{Lane::disk(), Lane::cpu(), Precision::Model, true};
        const Placement onGpu{Lane::gpu(0), Lane::gpu(0), Precision::Int8, true};
        PlanRequest request = PlanRequest::of({});
        request.earlier = {{"", {Lane::cpu(), Lane::cpu(), Precision::Float8}},
                           {"model.layers.11", onDisk},
                           {"model.layers.0.mlp", onGpu}};
        for (const Strategy strategy : {Strategy::Fastest, Strategy::Balanced}) {
            request.strategy = strategy;
            const Layout layout = fastest(outline, machine, request);
            for (auto [path, pinned] : {std::pair("model.layers.11.mlp.up_proj", onDisk),
                                        std::pair("model.layers.0.mlp.up_proj", onGpu)}) {
                // The speed-ups are chosen for the whole model.
                pinned.packing = layout[rootModule].packing;
                pinned.hasStandIn = layout[rootModule].hasStandIn;
                QCOMPARE(at(layout, path), pinned);
            }
            QVERIFY(at(layout, "model.layers.5").precision == Precision::Float8 &&
                    !at(layout, "model.layers.5").pinned);
            QVERIFY(strategy != Strategy::Fastest || Fit(layout, machine, request.fitShape).fits());
        }
    }

    void aPrecisionForALaneIsPlannedFor() {
        const Outline outline = llama(12);
        const Machine machine = toyMachine({{Lane::cpu(), outline[rootModule].bytes * 6 / 10}});
        for (const char* rules : {"cpu=int8", "disk=int8"}) {
            PlanRequest request = PlanRequest::of({});
            request.precisions = PrecisionRules(rules, outline);
            const Layout layout = fastest(outline, machine, request);
            QVERIFY(Fit(layout, machine, request.fitShape).fits());
            QCOMPARE(weightsOn(Lane::disk(), layout) > 0, rules[0] == 'd');
            QCOMPARE(precisionsInUse(layout), std::set{Precision::Int8});
        }
    }

    void aRealCardsBlocksAreRounded() {
        const Outline outline({{.tensors = {{"weight", {135, mebibyte}, "int8", 135 * mebibyte, "weight"}}}});
        QCOMPARE(Fit(Layout(outline, {{"", Placement::gpu(0)}}), cards({"t4"}, gibibyte), {})
                     .lanes()
                     .at(Lane::gpu(0))
                     .weights,
                 136 * mebibyte);
    }

    void aPlanForAccelerateExportsWithNothingToSay() {
        std::mt19937 random(10);
        for (int trial = 0; trial < 24; ++trial) {
            const Outline outline = llama(4 + trial, 32000, 2048, trial % 2 == 0);
            const Machine machine = randomMachine(1 + trial % 3, 2 * outline[rootModule].bytes, random);
            PlanRequest request = randomRequest(random);
            request.forAccelerate = true;
            const Layout layout = fastest(outline, machine, request);
            std::vector<std::string> notes;
            transformersDeviceMap(layout, notes);
            if (Fit(layout, machine, request.fitShape).fits()) QCOMPARE(join(notes, " "), "");
            for (const ModuleId layer : outline.layers()) QVERIFY(layout.isUniform(layer));
        }
    }

    void theLongestContextIsTheLastThatFits() {
        const Outline outline = llama(8);
        const Layout layout(outline, {{"", Placement::gpu(0)}});
        const Machine machine = toyMachine({{Lane::gpu(0), 5 * gibibyte}, {Lane::cpu(), gibibyte}});
        const int64_t longest = longestContext(layout, machine, {.batch = 2}, 1000000);
        const auto fits = [&](int64_t context) {
            return Fit(layout, machine, Workload{.batch = 2, .context = context}.plannedShape()).fits();
        };
        QVERIFY(fits(longest) && !fits(longest + 1));
        QCOMPARE(longestContext(layout, machine, {}, 100), 100);
        QCOMPARE(longestContext(layout, toyMachine({}), {}, 100), 0);
    }
};

LAYERLANE_SUITE(PlannerTest)

}  // namespace layerlane::test

#include "planner_test.moc"
