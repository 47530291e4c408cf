#include <random>

#include "core/engine/engine.h"
#include "core/engine/run/verify.h"
#include "core/plan/cost/fit.h"
#include "tests/engine/support.h"

namespace layerlane::test {

class PlacementTest : public GpuSuite {
    Q_OBJECT

    static RunInputs inputsFor(const std::string& name, bool padded = false) {
        return {expectedTensor(name, "input_ids"),
                padded ? expectedTensor(name, "attention_mask").ne(0) : at::Tensor(), 9};
    }

    static std::vector<int64_t> memoryInUse() {
        return {bytesOn(cpuDevice), bytesOn(gpu(0)), bytesOn(gpu(1))};
    }

    /// A 12-layer model with tied embeddings, whose reads can be watched.
    struct Watched {
        OpenModel opened{fixtureModel("smollm2")};
        std::shared_ptr<WatchedWeights> weights = std::make_shared<WatchedWeights>(opened.weights());
        Dispatcher dispatcher{opened.module(), {.checkpoint = weights}};

        at::Tensor logits() const { return opened.module()(expectedTensor("smollm2", "input_ids")); }
    };

private Q_SLOTS:
    void placementNeverChangesTheAnswer_data() { addModelRows(); }
    void placementNeverChangesTheAnswer() {
        QFETCH(const std::string, name);
        std::mt19937 random(4);
        for (const std::string dtype : {"float32", "bfloat16"}) {
            OpenModel model(fixtureModel(name, dtype));
            for (const std::vector<Lane>& devices :
                 {std::vector{Lane::cpu()}, std::vector{gpuLane(0), gpuLane(1)}}) {
                for (const bool padded : {false, true}) {
                    const RunInputs inputs = inputsFor(name, padded);
                    const Generated plain = generate(model, {{"", {devices[0], devices[0]}}}, inputs);
                    for (int trial = 0; trial < 2; ++trial) {
                        const Generated placed =
                            generate(model, randomPlan(model.outline(), devices, random), inputs);
                        QVERIFY(placed.logits.equal(plain.logits));
                        QCOMPARE(placed.result.sequences, plain.result.sequences);
                    }
                }
            }
        }
    }

    void mixedDevicesStayWithinToleranceAndTheirPredictedMemory_data() { addModelRows(); }
    void mixedDevicesStayWithinToleranceAndTheirPredictedMemory() {
        QFETCH(const std::string, name);
        std::mt19937 random(5);
        OpenModel model(fixtureModel(name));
        Machine machine = detectMachine();
        if (currentGpus() != cudaGpus()) machine = machine.with({{}, {gibibyte, gibibyte}});
        for (const bool padded : {false, true, false, true}) {
            const Plan plan = randomPlan(model.outline(), {Lane::cpu(), gpuLane(0), gpuLane(1)}, random);
            const RunInputs inputs = inputsFor(name, padded);
            const Generated run = generate(model, plan, inputs);
            VERIFY_CLOSE(run.logits, expectedTensor(name, padded ? "padded_step_logits" : "step_logits"),
                         1e-4);
            const Fit fit(Layout(model.outline(), plan), machine, inputs.shape());
            for (const auto& [lane, peak] : run.result.peakBytes)
                QCOMPARE_LE(peak, fit.lanes().at(lane).total());
        }
    }

    void layer1OnDiskMovesNothingElse() {
        Watched model;
        model.dispatcher.apply({{"", Placement::cpu()}});
        model.weights->takeReads();
        model.dispatcher.apply({{"", Placement::cpu()}, {"model.layers.1", Placement::disk()}});
        QVERIFY(model.weights->takeReads().empty());
        VERIFY_CLOSE(model.logits(), expectedTensor("smollm2", "logits"), 1e-4);
        const std::vector<std::string> reads = model.weights->takeReads();
        QCOMPARE(reads.size(), 9);
        for (const std::string& name : reads) QVERIFY2(name.starts_with("model.layers.1."), name.c_str());
    }

    void aTiedHeadAndEmbeddingWorkOnAnyTwoLanes() {
        OpenModel model(fixtureModel("qwen3"));
        const std::vector places{onGpu(0),          onGpu(1),
                                 Placement::cpu(),  Placement::cpu(gpuLane(0)),
                                 Placement::disk(), Placement::disk(gpuLane(0))};
        for (const Placement& embedding : places) {
            for (const Placement& head : places) {
                const Plan plan{
                    {"", Placement::disk()}, {"model.embed_tokens", embedding}, {"lm_head", head}};
                VERIFY_CLOSE(generate(model, plan, inputsFor("qwen3")).logits,
                             expectedTensor("qwen3", "step_logits"), 1e-4);
            }
        }
    }

    void attentionAndMlpMayBeOnDifferentGpus() {
        OpenModel model(fixtureModel("mistral"));
        const Plan plan{
            {"", onGpu(0)}, {"model.layers.0.mlp", onGpu(1)}, {"model.layers.1.self_attn", onGpu(1)}};
        VERIFY_CLOSE(generate(model, plan, inputsFor("mistral")).logits,
                     expectedTensor("mistral", "step_logits"), 1e-4);
    }

    void replacingReadsOnlyWhatMoved() {
        Watched model;
        model.dispatcher.apply({{"", onGpu(0)}, {"model.layers.2", Placement::cpu()}});
        model.weights->takeReads();
        // Layer 2 stays in RAM though it now runs elsewhere, and q_proj's neighbours stay though their parent
        // moves.
        model.dispatcher.apply({{"", onGpu(0)},
                                {"model.layers.2", Placement::cpu(gpuLane(0))},
                                {"model.layers.3.self_attn.q_proj", Placement::cpu()}});
        QCOMPARE(model.weights->takeReads(),
                 std::vector<std::string>{"model.layers.3.self_attn.q_proj.weight"});
        VERIFY_CLOSE(model.logits(), expectedTensor("smollm2", "logits"), 1e-4);
    }

    void replacingEvictsBeforeItLoads() {
        Watched model;
        model.dispatcher.apply({{"", Placement::disk()}, {"model.layers.11", onGpu(0)}});
        const int64_t oneLayer = bytesOn(gpu(0));
        model.dispatcher.apply({{"", Placement::disk()}, {"model.layers.0", onGpu(0)}});
        QCOMPARE(readMemory(gpu(0)).totalPeak, oneLayer);
    }

    void aFailedOrStoppedChangeLeavesThePreviousPlanInForce() {
        Watched model;
        const Plan previous{{"", Placement::disk()}, {"model.layers.0", onGpu(0)}};
        model.dispatcher.apply(previous);
        const auto memory = memoryInUse();
        model.weights->failOn("model.norm.weight");
        VERIFY_THROWS(Error, "The disk failed", model.dispatcher.apply({{"", onGpu(1)}}));
        model.weights->failOn("");
        const std::stop_source stop;
        const Progress stopMidway{[&](const std::string&, int64_t done, int64_t total) {
                                      if (done > total / 2) stop.request_stop();
                                  },
                                  stop.get_token()};
        QVERIFY_THROWS_EXCEPTION(Cancelled, model.dispatcher.apply({{"", Placement::cpu()}}, stopMidway));

        QCOMPARE(model.dispatcher.plan(), previous);
        QCOMPARE(memoryInUse(), memory);
        VERIFY_CLOSE(model.logits(), expectedTensor("smollm2", "logits"), 1e-4);
    }

    void memoryIsFlatOver200Replacements() {
        OpenModel model(fixtureModel("qwen3"));
        const RunInputs inputs{expectedTensor("qwen3", "input_ids"), {}, 2};
        const Plan home{{"", onGpu(0)}, {"model.layers.0", onGpu(1)}};
        generate(model, home, inputs);
        const auto memory = memoryInUse();
        std::mt19937 random(6);
        for (int turn = 0; turn < 200; ++turn) {
            generate(model, randomPlan(model.outline(), {Lane::cpu(), gpuLane(0), gpuLane(1)}, random),
                     inputs);
        }
        generate(model, home, inputs);
        QCOMPARE(memoryInUse(), memory);
    }

    void closingReturnsToTheBaseline50TimesOver() {
        Engine engine;
        const auto cycle = [&] {
            generate(engine.open(fixtureModel("gpt2")),
                     {{"", Placement::disk(gpuLane(0))},
                      {"transformer.h.0", onGpu(1)},
                      {"lm_head", Placement::cpu()}},
                     inputsFor("gpt2"));
            engine.close();
        };
        // cuBLAS keeps the workspace that its first product takes.
        if (currentGpus() == cudaGpus()) cycle();
        const auto baseline = memoryInUse();
        for (int turn = 0; turn < 50; ++turn) {
            cycle();
            QCOMPARE(memoryInUse(), baseline);
        }
    }

    void verifySaysIdenticalForAnyPlanOnTheCpu() {
        OpenModel model(fixtureModel("llama"));
        model.dispatcher().apply({{"", Placement::cpu()}, {"model.layers.1.mlp", Placement::disk()}});
        const Verdict verdict = verifyPlan(model, inputsFor("llama"), detectMachine());
        QCOMPARE(verdict.describe(), "Identical: the logits of 9 steps match a plain CPU run bit for bit.");
    }

    void verifyAllowsAGpuItsRounding() {
        OpenModel model(fixtureModel("llama"));
        model.dispatcher().apply({{"", onGpu(0)}});
        addLambdaHook(model.module().module("lm_head")).after = [](Value& output) {
            output = output.tensor() * (1 + 2e-5);
        };
        const Verdict verdict = verifyPlan(model, inputsFor("llama"), detectMachine());
        QCOMPARE(verdict.kind, Verdict::Kind::WithinTolerance);
        QCOMPARE(verdict.tolerance, 1e-4);
    }

    void verifyNamesTheFirstModuleThatDiffers() {
        OpenModel model(fixtureModel("llama"));
        model.dispatcher().apply({{"", onGpu(0)}});
        // Only generated tokens are spoilt, so the prompt's step passes.
        addLambdaHook(model.module().module("model.layers.1.mlp.up_proj")).after = [](Value& output) {
            if (output.tensor().size(1) == 1) output = output.tensor() * 1.25;
        };
        const Verdict verdict = verifyPlan(model, inputsFor("llama"), detectMachine());
        QCOMPARE(verdict.kind, Verdict::Kind::Different);
        QCOMPARE(verdict.steps, 2);
        VERIFY_CONTAINS(verdict.describe(),
                        "The first module to differ is 'model.layers.1.mlp.up_proj', by 0.25.");
    }

    void verifyComparesEveryBatch() {
        OpenModel model(fixtureModel("llama"));
        model.dispatcher().apply({{"", Placement::cpu()}});
        RunSchedule schedule;
        for (const int64_t tokens : {3, 4, 5})
            schedule.batches.push_back({at::ones({1, tokens}, at::kLong), {}, 2});
        QCOMPARE(verifyPlan(model, schedule, detectMachine()).describe(),
                 "Identical: the logits of 6 steps in 3 batches match a plain CPU run bit for bit.");
        addLambdaHook(model.module().module("model.layers.1.mlp")).after = [](Value& output) {
            if (output.tensor().size(1) == 4) output = output.tensor() * 1.25;
        };
        VERIFY_CONTAINS(verifyPlan(model, schedule, detectMachine()).describe(),
                        "The difference is in batch 2. The first module to differ is 'model.layers.1.mlp'");
    }
};

LAYERLANE_SUITE(PlacementTest)

}  // namespace layerlane::test

#include "placement_test.moc"
