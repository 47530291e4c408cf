#include "core/engine/engine.h"
#include "core/engine/run/verify.h"
#include "core/plan/cost/fit.h"
#include "core/plan/cost/prediction.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/machine/machine_description.h"
#include "core/plan/planners/planner.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// Prompts in chunks, caches that are placed apart, and sessions that are kept.
class LongPromptsTest : public GpuSuite {
    Q_OBJECT

    static RunInputs inChunks(const std::string& name, int64_t chunkTokens, bool padded = false) {
        RunInputs inputs{expectedTensor(name, "input_ids"),
                         padded ? expectedTensor(name, "attention_mask").ne(0) : at::Tensor(), 9};
        inputs.chunkTokens = chunkTokens;
        return inputs;
    }

    static Plan withCache(const OpenModel& model, const Plan& plan, CachePlacement cache) {
        const Plan narrowed = withCacheAs(plan, Layout(model.outline(), plan), cache.precision);
        return withCacheInRam(narrowed, Layout(model.outline(), narrowed), cache.isInRam);
    }

    static RunInputs turn(const at::Tensor& ids, bool isKept = true) {
        RunInputs inputs{ids.unsqueeze(0), {}, 3};
        inputs.chunkTokens = 4;
        inputs.keptContext = isKept ? 40 : 0;
        return inputs;
    }

    /// Mistral Small's.
    static Outline shapeOf24B() {
        return outlineFor({{"model_type", "mistral"},
                           {"vocab_size", 131072},
                           {"hidden_size", 5120},
                           {"intermediate_size", 32768},
                           {"num_hidden_layers", 40},
                           {"num_attention_heads", 32},
                           {"num_key_value_heads", 8},
                           {"head_dim", 128},
                           {"sliding_window", nullptr},
                           {"max_position_embeddings", 131072}});
    }

    static Machine withCard(const std::string& name) {
        MachineSettings settings = MachineSettings().describing(MachineDescription::fromArgument(name));
        settings.budgets[Lane::cpu()] = 64 * gibibyte;
        return detectMachine().with(settings);
    }

private Q_SLOTS:
    void anyChunkMatchesTransformers_data() { addModelRows(); }
    void anyChunkMatchesTransformers() {
        QFETCH(const std::string, name);
        std::mt19937 random(6);
        OpenModel model(fixtureModel(name));
        for (const int64_t chunk : {1, 3, 5}) {
            const bool padded = chunk != 3;
            const Plan plan = withCache(model, randomPlan(model.outline(), {Lane::cpu(), gpuLane(0)}, random),
                                        {chunk == 5});
            VERIFY_CLOSE(generate(model, plan, inChunks(name, chunk, padded)).logits,
                         expectedTensor(name, padded ? "padded_step_logits" : "step_logits"), 1e-4);
        }
        RunInputs everyPosition = inChunks(name, 4);
        everyPosition.newTokens = 0;
        everyPosition.allLogits = true;
        for (const Placement& place : {Placement::disk(), onGpu(0)})
            VERIFY_CLOSE(generate(model, {{"", place}}, everyPosition).logits, expectedTensor(name, "logits"),
                         1e-4);
    }

    void placementNeverChangesTheAnswer_data() { addModelRows(); }
    void placementNeverChangesTheAnswer() {
        QFETCH(const std::string, name);
        std::mt19937 random(7);
        OpenModel model(fixtureModel(name, "bfloat16"));
        for (const std::vector<Lane>& devices :
             {std::vector{Lane::cpu()}, std::vector{gpuLane(0), gpuLane(1)}}) {
            for (const CachePrecision precision : {CachePrecision::Model, CachePrecision::Int8}) {
                const CachePlacement cache{random() % 2 == 0, precision};
                const RunInputs inputs = inChunks(name, 3, random() % 2 == 0);
                const Generated plain =
                    generate(model, withCache(model, {{"", {devices[0], devices[0]}}}, cache), inputs);
                const Generated placed = generate(
                    model, withCache(model, randomPlan(model.outline(), devices, random), cache), inputs);
                QVERIFY(placed.logits.equal(plain.logits));
            }
        }
    }

    void streamedWeightsAreReadOnceForAPrompt() {
        for (const std::string name : {"llama", "qwen3_moe"}) {
            OpenModel model(fixtureModel(name));
            for (const Lane device : {Lane::cpu(), gpuLane(0)}) {
                const auto bytesRead = [&](int64_t chunk, const std::optional<PromptRoute>& route) {
                    model.place({{"", Placement::cpu(device)}, {"model.layers", Placement::disk(device)}}, {},
                                route);
                    RunInputs inputs = inChunks(name, chunk);
                    inputs.newTokens = 1;
                    return runModel(model, inputs).diskBytesPerToken;
                };
                const int64_t atOnce = bytesRead(512, {});
                QCOMPARE_LE(atOnce, model.outline()[model.outline().find("model.layers").value_or(0)].bytes);
                QCOMPARE(bytesRead(2, {}), atOnce);
                QCOMPARE_GT(bytesRead(2, PromptRoute()), 2 * atOnce);
            }
        }
    }

    void progressCountsTokensUpToThePrompt() {
        OpenModel model(fixtureModel("smollm2"));
        const RunInputs inputs = inChunks("smollm2", 3);
        for (const Placement& place : {Placement::cpu(), Placement::disk()}) {
            std::vector<int64_t> done;
            RunListeners listeners;
            listeners.promptTokens = [&](int64_t tokens, int64_t /*total*/) { done.push_back(tokens); };
            model.place({{"", place}});
            runModel(model, inputs, listeners);
            QVERIFY(std::ranges::is_sorted(done) && done.size() > 3);
            QCOMPARE(std::pair(done.front(), done.back()), std::pair(int64_t{0}, inputs.ids.size(1)));
        }
    }

    void aTurnReadsOnlyWhatIsNew_data() {
        QTest::addColumn<std::string>("name");
        QTest::addColumn<std::vector<int64_t>>("cached");
        // The prompts have 10, 20 and 22 tokens, then 20 of which 17 are as before, then 8.
        QTest::newRow("llama") << std::string("llama") << std::vector<int64_t>{0, 10, 20, 17, 7};
        QTest::newRow("gpt2") << std::string("gpt2") << std::vector<int64_t>{0, 10, 20, 17, 7};
        // Its ring has 9 rows for a window of 5, so it can go back 5 tokens at most.
        QTest::newRow("mistral") << std::string("mistral") << std::vector<int64_t>{0, 10, 20, 0, 0};
        // These turn their keys otherwise beyond 14 and 8 tokens.
        QTest::newRow("llama_dynamic") << std::string("llama_dynamic") << std::vector<int64_t>{0, 0, 0, 0, 0};
        QTest::newRow("phi3_long") << std::string("phi3_long") << std::vector<int64_t>{0, 10, 20, 17, 0};
    }
    void aTurnReadsOnlyWhatIsNew() {
        QFETCH(const std::string, name);
        QFETCH(const std::vector<int64_t>, cached);
        OpenModel kept(fixtureModel(name));
        OpenModel afresh(fixtureModel(name));
        std::mt19937 random(8);
        const at::Tensor text = at::arange(22, at::kLong) + 20;
        const std::vector prompts{text.slice(0, 0, 10), text.slice(0, 0, 20), text,
                                  at::cat({text.slice(0, 0, 17), text.slice(0, 0, 3)}), text.slice(0, 0, 8)};
        for (size_t index = 0; index < prompts.size(); ++index) {
            const Plan plan = randomPlan(kept.outline(), {Lane::cpu(), gpuLane(0), gpuLane(1)}, random);
            const Generated run =
                generate(kept, withCache(kept, plan, {index % 2 == 0}), turn(prompts[index]));
            QCOMPARE(run.result.cachedTokens, cached[index]);
            VERIFY_CLOSE(run.logits,
                         generate(afresh, {{"", Placement::cpu()}}, turn(prompts[index], false)).logits,
                         1e-4);
        }
    }

    void aStoppedPromptKeepsItsWholeChunks() {
        OpenModel model(fixtureModel("llama"));
        const RunInputs inputs = turn(at::arange(22, at::kLong));
        const Generated expected = generate(model, {{"", Placement::cpu()}}, turn(inputs.ids[0], false));
        const std::stop_source stop;
        RunListeners listeners;
        listeners.promptTokens = [&](int64_t done, int64_t /*total*/) {
            if (done == 8) stop.request_stop();
        };
        QVERIFY_THROWS_EXCEPTION(Cancelled, runModel(model, inputs, listeners, {{}, stop.get_token()}));
        const Generated resumed = generate(model, {{"", Placement::cpu()}}, inputs);
        QCOMPARE(resumed.result.cachedTokens, 8);
        QVERIFY(resumed.logits.equal(expected.logits));
    }

    void aConversationOutlivesAMoveButNotAnotherPrecisionOrRun() {
        Engine engine;
        OpenModel& model = engine.open(fixtureModel("llama"));
        const RunInputs inputs = turn(at::arange(20, at::kLong));
        const auto cachedUnder = [&](const Plan& plan, int64_t context = 40) {
            engine.place(plan, gpuSettings(), {.promptTokens = context, .chunkTokens = 4});
            return runModel(model, inputs).cachedTokens;
        };
        const Plan inInt8{{"", {Lane::cpu(), Lane::cpu(), Precision::Int8}}};
        QCOMPARE(cachedUnder({{"", Placement::cpu()}}), 0);
        QCOMPARE(cachedUnder({{"", Placement::on(gpuLane(0), {})}}), 19);
        QCOMPARE(cachedUnder(inInt8), 0);
        QCOMPARE(cachedUnder(inInt8), 19);
        QCOMPARE(cachedUnder(inInt8, 30), 0);
        // A precision that changes during a turn leaves a cache that is neither's.
        RunListeners listeners;
        listeners.token = [&](int64_t /*token*/) {
            const c10::InferenceMode ordinaryTensors(false);
            engine.place({{"", Placement::cpu()}}, gpuSettings(), {.promptTokens = 40, .chunkTokens = 4}, "",
                         {}, Engine::Moment::DuringRun);
            return true;
        };
        runModel(model, inputs, listeners);
        QCOMPARE(cachedUnder({{"", Placement::cpu()}}), 0);
        QCOMPARE(cachedUnder(inInt8), 0);
        runModel(model, turn(inputs.ids[0], false));
        QCOMPARE(cachedUnder(inInt8), 0);
        QCOMPARE(cachedUnder(withCache(model, inInt8, {false, CachePrecision::Int8})), 0);
    }

    void verifyGivesTheCostOfAnEightBitCache() {
        OpenModel model(fixtureModel("llama"));
        model.place(withCache(model, {{"", Placement::cpu()}}, {false, CachePrecision::Int8}));
        const Verdict verdict = verifyPlan(model, inChunks("llama", 4), detectMachine());
        QCOMPARE(verdict.kind, Verdict::Kind::WithinTolerance);
        const AccuracyCost cost = verdict.cost.value_or(AccuracyCost());
        QVERIFY(cost.tokens == 18 && cost.divergence > 0 && cost.divergence < 1e-3);
    }

    void verifyNamesTheFaultyModuleWhenChunksTakeTurns() {
        OpenModel model(fixtureModel("llama"));
        model.place({{"", Placement::disk()}});
        addLambdaHook(model.module().module("model.layers.1.mlp.down_proj")).after = [](Value& output) {
            output = output.tensor() + 1;
        };
        const Verdict verdict = verifyPlan(model, inChunks("llama", 4), detectMachine());
        QCOMPARE(verdict.firstModule.value_or(""), "model.layers.1.mlp.down_proj");
    }

    void a24BShapeAt32kNeedsLittleWorkingMemory() {
        const Outline outline = shapeOf24B();
        const Machine machine = withCard("RTX 4090");
        const auto use = [&](const Placement& place, int64_t context) {
            // A head that is streamed to a GPU goes whole, and this one takes 1.25 GiB in 16 bits.
            const Plan plan{{"", place}, {"lm_head", place.at({place.runsOn, place.runsOn})}};
            const Fit fit(Layout(outline, plan), machine, {1, context}, Holding::Always);
            return fit.lanes().at(place.runsOn);
        };
        for (const Placement& place : {Placement::cpu(), Placement::gpu(0), Placement::cpu(Lane::gpu(0)),
                                       Placement{Lane::cpu(), Lane::gpu(0), Precision::Q4_K},
                                       Placement{Lane::disk(), Lane::cpu(), Precision::Q4_K}}) {
            qInfo("%s", formatBytes(use(place, 32768).working).c_str());
            QCOMPARE_LE(use(place, 32768).working, 5 * gibibyte / 4);
        }
        QCOMPARE_LE(use(Placement::cpu(), 131072).working - use(Placement::cpu(), 1024).working,
                    8 * mebibyte);
        // 40 layers with 8 heads of 128, for keys and for values.
        QCOMPARE(use(Placement::cpu(), 32768).cache, 5 * gibibyte);
        Placement narrow = Placement::cpu();
        narrow.cache.precision = CachePrecision::Int8;
        QCOMPARE(use(narrow, 32768).cache, 5 * gibibyte / 2 / 32 * 34);
    }

    void aBlockIsHeldOnlyIfThereIsRoom() {
        const Outline outline = shapeOf24B();
        const Layout layout(outline, {{"", Placement::disk()}});
        const RunShape shape{1, 2048};
        const int64_t blocks = outline[outline.find("model.layers").value_or(0)].bytes;
        for (const auto& [budget, reads] : {std::pair(3 * gibibyte, 1), std::pair(gibibyte, 4)}) {
            const Machine machine = detectMachine().with({{{Lane::cpu(), budget}}});
            QVERIFY(Fit(layout, machine, shape).fits());
            QCOMPARE(Prediction(layout, machine, shape).prompt.diskBytes / blocks, reads);
        }
    }

    void thePlannerAndTheExportKnowTheCache() {
        const Outline outline = shapeOf24B();
        PlanRequest request = PlanRequest::of({.maxNewTokens = 2000, .context = 32768});
        request.precisions = PrecisionRules("q4_k", outline);
        const auto argumentsFor = [&](const Machine& machine) {
            const Layout layout(outline, makePlan(outline, machine, request));
            return Fit(layout, machine, request.fitShape).fits()
                       ? llamaCppArguments(layout, request.fitShape).text
                       : "";
        };
        // The weights take 12.4 GiB, and the cache 5.
        QVERIFY(argumentsFor(withCard("RTX 4090")).starts_with("--fit off -c 32768 -ngl 41 -dev CUDA0 -ot"));
        request.cachePrecision = CachePrecision::Int8;
        request.cacheInRam = true;
        QVERIFY(argumentsFor(withCard("RTX 4080"))
                    .starts_with("--fit off -c 32768 -ngl 41 -dev CUDA0 -nkvo -fa on -ctk q8_0 -ctv q8_0"));
    }
};

LAYERLANE_SUITE(LongPromptsTest)

}  // namespace layerlane::test

#include "long_prompts_test.moc"
