#include "core/engine/engine.h"

#include <future>
#include <sstream>

#include "core/device/out_of_memory.h"
#include "core/engine/run/verify.h"
#include "core/engine/serve/server.h"
#include "core/kernels/cpu/simd.h"
#include "core/plan/cost/fit.h"
#include "tests/engine/support.h"

namespace layerlane::test {

class EngineTest : public GpuSuite {
    Q_OBJECT

    static const RunProfile::Entry& entryOf(const Generated& run, const OpenModel& model,
                                            const std::string& path) {
        return run.profile[model.outline().find(path).value_or(rootModule)];
    }

    /// Serves the lines to the end, and gives the events that ended requests.
    static std::vector<protocol::Event> outcomesOf(const std::string& lines) {
        Engine engine;
        std::istringstream input(lines);
        std::vector<protocol::Event> outcomes;
        serve(engine, input, [&](std::string_view line) {
            const auto event = protocol::decodeEvent(line);
            if (event && event->endsRequest()) outcomes.push_back(*event);
            return true;
        });
        std::ranges::sort(outcomes, {}, &protocol::Event::id);
        return outcomes;
    }

    static std::string runRequest(int64_t id, const ModelReference& model, const Workload& workload) {
        return protocol::encode(protocol::Request{id, protocol::Run{{model, {}, {}, workload}}});
    }

private Q_SLOTS:
    void theProfilerMeasuresMemoryFromTheAllocator() {
        SIMULATED_ONLY();
        OpenModel model(fixtureModel("mistral"));
        const std::string projection = "model.layers.0.mlp.up_proj";
        // Shapes cannot tell of this temporary.
        addLambdaHook(model.module().module("model.norm")).before = [](Arguments& arguments) {
            at::empty({mebibyte / 4}, arguments.tensor(0).options());
        };
        for (const Placement& placement :
             {Placement::cpu(), Placement::disk(), onGpu(0), Placement::disk(gpuLane(0))}) {
            const Generated run =
                generate(model, {{"", placement}}, {expectedTensor("mistral", "input_ids"), {}, 9});
            QCOMPARE(entryOf(run, model, projection).memory.weights, 20 * 24 * 4);
            // The CPU also holds the input in whole panels.
            const int64_t panels =
                placement.runsOn.isCpu() ? (22 + simd::panelWidth() - 1) / simd::panelWidth() : 0;
            QCOMPARE(entryOf(run, model, projection).memory.activations,
                     (int64_t{2} * 11 * 20 + panels * simd::panelWidth() * 24) * 4);
            QCOMPARE(entryOf(run, model, projection).generationSteps, placement == onGpu(0) ? 1 : 8);
            // Keys and values, for two sequences, two heads of ten, and 20 tokens, which the ring has room
            // for.
            QCOMPARE(entryOf(run, model, "model.layers.0").memory.cache, 2 * 2 * 2 * 10 * 20 * 4);
            QCOMPARE(entryOf(run, model, "model.norm").memory.activations, mebibyte);
            QCOMPARE_GE(entryOf(run, model, "").memory.activations, mebibyte);
            QCOMPARE(entryOf(run, model, "").memory.weights,
                     model.outline()[rootModule].bytes + int64_t{5} * 4);
            QCOMPARE_GE(run.result.peakBytes.at(placement.runsOn), mebibyte);
            QCOMPARE(run.result.simulated, placement.runsOn.isGpu());
        }
    }

    void theProfilerChargesEachWaitToItsCause() {
        OpenModel model(fixtureModel("smollm2"));
        const Plan plan{{"", Placement::cpu()},
                        {"model.layers.2", Placement::disk()},
                        {"model.layers.4", Placement::cpu(gpuLane(0))}};
        const Generated run = generate(model, plan, {expectedTensor("smollm2", "input_ids"), {}, 4});
        const auto times = [&](const char* path) {
            return entryOf(run, model, path).times(Phase::Generation);
        };
        QVERIFY(times("model.layers.1").compute > 0 && times("model.layers.1").wait() == 0);
        QVERIFY(times("model.layers.2").disk > 0 && times("model.layers.2").transfer == 0);
        QVERIFY(times("model.layers.4.mlp.up_proj").transfer > 0 && times("model.layers.4").disk == 0);
        QVERIFY(std::abs(times("").disk - times("model.layers.2").disk) < 1e-9);
        QCOMPARE(run.result.diskBytesPerToken,
                 model.outline()[model.outline().find("model.layers.2").value_or(0)].bytes);
    }

    void aRunStaysWithinItsPredictedMemoryAtRealSizes() {
        Engine engine;
        const MachineSettings settings = gpuSettings();
        for (const std::string dtype : {"float32", "bfloat16"}) {
            OpenModel& model = engine.open({ModelReference::Kind::Demo, "demo", dtype});
            const RunInputs inputs{at::randint(4096, {2, 80}, at::kLong), {}, 3};
            for (const Plan& plan :
                 {Plan{{"", Placement::cpu()}}, Plan{{"", Placement::disk()}},
                  Plan{{"", Placement::disk(Lane::gpu(0))}, {"model.layers.0", Placement::gpu(0)}}}) {
                engine.place(plan, settings, inputs.shape());
                const Fit fit(Layout(model.outline(), plan), engine.machine().with(settings), inputs.shape());
                for (const auto& [lane, peak] : runModel(model, inputs).peakBytes)
                    QCOMPARE_LE(peak, fit.lanes().at(lane).total());
            }
        }
    }

    void theReferenceOfVerifyHoldsOneModuleAtATime() {
        Engine engine;
        OpenModel& model = engine.open({});
        const RunInputs inputs{at::ones({1, 4}, at::kLong), {}, 2};
        engine.place({{"", Placement::gpu(0)}}, gpuSettings(), inputs.shape());
        readMemory(cpuDevice);
        QVERIFY(verifyPlan(model, inputs, engine.machine()).kind != Verdict::Kind::Different);
        // The ring holds an eighth of the model's 84 MiB.
        QCOMPARE_LT(readMemory(cpuDevice).totalPeak, 11 * mebibyte);
    }

    void verifyTakesTurnsWhereTheBudgetCannotHoldBoth() {
        Engine engine;
        OpenModel& model = engine.open({});
        const RunInputs inputs{at::ones({1, 4}, at::kLong), {}, 2};
        const Plan plan{{"", Placement::cpu()}};
        const int64_t budget = Fit(Layout(model.outline(), plan), engine.machine(), inputs.shape())
                                   .lanes()
                                   .at(Lane::cpu())
                                   .total();
        const MachineSettings settings{{{Lane::cpu(), budget}}, {}};
        engine.place(plan, settings, inputs.shape());
        QCOMPARE(verifyPlan(model, inputs, engine.machine().with(settings)).kind, Verdict::Kind::Identical);
        QCOMPARE_LT(readMemory(cpuDevice).totalPeak, model.outline()[rootModule].bytes + mebibyte);
    }

    void theHostWaitsNoMoreForTwelveLayersThanForTwo() {
        SIMULATED_ONLY();
        const auto waitsFor = [](const std::string& name) {
            OpenModel model(fixtureModel(name));
            model.dispatcher().apply({{"", onGpu(0)}});
            const int64_t before = simulated::Runtime::Handle()->hostWaits;
            runModel(model, {expectedTensor(name, "input_ids"), {}, 4});
            return simulated::Runtime::Handle()->hostWaits - before;
        };
        // Each step sends its ids and fetches its logits.
        QCOMPARE(waitsFor("qwen3"), 2 * 4);
        QCOMPARE(waitsFor("smollm2"), 2 * 4);
    }

    void runningOutNamesTheModuleLaneAndShortfallAndLeavesTheEngineUsable() {
        SIMULATED_ONLY();
        OpenModel model(fixtureModel("gpt2"));
        const RunInputs inputs{expectedTensor("gpt2", "input_ids"), {}, 9};
        const Plan plan{{"", Placement::cpu()}, {"transformer.h.0.attn.c_attn", Placement::disk(gpuLane(1))}};
        const auto leaveFree = [](int64_t bytes) { simulated::Runtime::Handle()->memory[1].usable = bytes; };
        // The matrix is 16 × 48 floats, and its input of 2 × 11 × 16 is there already.
        leaveFree(2048 + 4 * 2 * 11 * 16);
        VERIFY_THROWS(OutOfMemory,
                      "GPU 1 ran out of memory in 'transformer.h.0.attn.c_attn': it needed 3.00 KiB with "
                      "2.00 KiB free, "
                      "and is 1.00 KiB short",
                      generate(model, plan, inputs));
        VERIFY_THROWS(OutOfMemory, "GPU 1 ran out of memory in 'transformer.wpe'",
                      model.dispatcher().apply({{"", onGpu(1)}}));
        QCOMPARE(model.dispatcher().plan(), plan);
        leaveFree(gibibyte);
        VERIFY_CLOSE(generate(model, plan, inputs).logits, expectedTensor("gpt2", "step_logits"), 1e-4);
    }

    void cudasOwnWordingIsUnderstood() {
        const c10::OutOfMemoryError error(
            {"f", "file", 1},
            "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 3 has a total capacity of 7.79 GiB of which "
            "512.00 MiB is free. Process 1 has 7.28 GiB memory in use.");
        VERIFY_THROWS(OutOfMemory,
                      "GPU 3 ran out of memory in 'lm_head': it needed 2.00 GiB with 512 MiB free, and is "
                      "1.50 GiB short",
                      throwIfOutOfMemory(error, "lm_head"));
        const c10::Error fromCublas(
            {"f", "file", 1}, "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`");
        VERIFY_THROWS(OutOfMemory, "A GPU ran out of memory in 'lm_head'. Move",
                      throwIfOutOfMemory(fromCublas, "lm_head"));
    }

    void aBudgetIsNeverBrokenAndSimulationChecksTheHost() {
        SIMULATED_ONLY();
        Engine engine;
        engine.open(fixtureModel("gpt2"));
        VERIFY_THROWS(InputError, "over its budget of 1.00 KiB",
                      engine.place({{"", Placement::gpu(0)}}, {{{Lane::gpu(0), 1024}}, {gibibyte}}, {}));
        const RunShape enormous{RunShape::largestBatch, RunShape::mostTokens, 0};
        VERIFY_THROWS(InputError, "Simulated GPUs keep their contents in RAM",
                      engine.place({{"", Placement::gpu(0)}},
                                   {{{Lane::cpu(), int64_t{1} << 60}}, {int64_t{1} << 60}}, enormous));
    }

    void aPlacingThatFailsLeavesTheGpusHeldToTheirBudgets() {
        SIMULATED_ONLY();
        Engine engine;
        engine.open(fixtureModel("gpt2"));
        const auto within = [](int64_t budget) {
            return MachineSettings{{{Lane::gpu(0), budget}}, {gibibyte}};
        };
        engine.place({{"", Placement::gpu(0)}}, within(4 * mebibyte), {});
        const std::stop_source stop;
        stop.request_stop();
        VERIFY_THROWS(Cancelled, "Stopped",
                      engine.place({{"", Placement::cpu(Lane::gpu(0))}}, within(64 * mebibyte), {},
                                   "The plan", {{}, stop.get_token()}));
        QVERIFY_THROWS_EXCEPTION(c10::OutOfMemoryError, at::empty({2 * mebibyte}, gpu(0)));
    }

    void aChangeDuringARunNeedsRoomForTheCachesThatHaveYetToLeave() {
        SIMULATED_ONLY();
        Engine engine;
        const OpenModel& model = engine.open(fixtureModel("llama"));
        const auto withOnGpu = [](const char* layer) {
            return Plan{{"", Placement::cpu()}, {layer, Placement::gpu(0)}};
        };
        const Plan first = withOnGpu("model.layers.0");
        const Plan second = withOnGpu("model.layers.1");
        const RunShape shape = RunInputs{at::ones({1, 8}, at::kLong), {}, 8}.shape();
        MachineSettings settings{{}, {gibibyte}};
        const LaneUse use = Fit(Layout(model.outline(), second), engine.machine().with(settings), shape)
                                .lanes()
                                .at(Lane::gpu(0));
        const auto change = [&](int64_t budget, Engine::Moment moment) {
            engine.place(first, {{}, {gibibyte}}, shape);
            settings.budgets[Lane::gpu(0)] = budget;
            engine.place(second, settings, shape, "The plan", {}, moment);
        };
        VERIFY_THROWS(InputError, "has yet to leave", change(use.total(), Engine::Moment::DuringRun));
        QVERIFY(model.plan() == first);
        change(use.total() + use.cache, Engine::Moment::DuringRun);
        QVERIFY(model.plan() == second);
        change(use.total(), Engine::Moment::BetweenRuns);
        QVERIFY(model.plan() == second);
    }

    void theServerAnswersEveryRequestAndSurvivesBadOnes() {
        const ModelReference gpt2 = fixtureModel("gpt2");
        const auto outcomes = outcomesOf(protocol::encode(protocol::Request{1, protocol::Open{gpt2}}) +
                                         "\nnot JSON\n" + R"({"protocol": 1, "id": 2, "type": "dance"})" +
                                         "\n" + runRequest(3, gpt2, {.inputIds = {53}}) +
                                         runRequest(4, gpt2, {.inputIds = {1, 2}, .maxNewTokens = 3}));
        QCOMPARE(outcomes.size(), 5);
        VERIFY_CONTAINS(std::get<protocol::Failed>(outcomes[0].body).message, "not valid JSON");
        QCOMPARE(std::get<protocol::Opened>(outcomes[1].body).model.modelType, "gpt2");
        VERIFY_CONTAINS(std::get<protocol::Failed>(outcomes[2].body).message, "dance");
        VERIFY_CONTAINS(std::get<protocol::Failed>(outcomes[3].body).message, "token id 53");
        QCOMPARE(std::get<protocol::Finished>(outcomes[4].body).result.sequences.at(0).size(), 5);
    }

    void stopEndsEarlierRequestsButNotLaterOnes() {
        const auto outcomes = outcomesOf(runRequest(1, {}, {.maxNewTokens = 2000}) +
                                         protocol::encode(protocol::Request{0, protocol::Stop()}) +
                                         runRequest(2, fixtureModel("gpt2"), {.inputIds = {1}}));
        QCOMPARE(outcomes.size(), 2);
        QVERIFY(std::holds_alternative<protocol::Stopped>(outcomes[0].body));
        QVERIFY(std::holds_alternative<protocol::Finished>(outcomes[1].body));
    }

    void aReaderThatStallsHoldsUpNothingAndMissesOnlyCallRecords() {
        std::promise<void> release;
        size_t bytes = 0;
        std::string last;
        {
            EventWriter writer(
                [&, released = release.get_future().share()](std::string_view line) {
                    released.wait();
                    bytes += line.size();
                    last = line;
                    return true;
                },
                [] {});
            for (int turn = 0; turn < 40; ++turn)
                writer.send({1, protocol::Working{std::string(mebibyte, 'x')}});
            writer.send({1, protocol::Stopped()});
            release.set_value();
        }
        QCOMPARE_LT(bytes, EventWriter::longestBacklog + 3 * mebibyte);
        VERIFY_CONTAINS(last, "stopped");
    }
};

LAYERLANE_SUITE(EngineTest)

}  // namespace layerlane::test

#include "engine_test.moc"
