#include "core/kernels/cuda/gpu_product.h"
#include "core/plan/cost/prediction.h"
#include "tests/engine/speedups/support.h"

namespace layerlane::test {

/// What a token asks of a GPU, and that joining modules into one kernel changes nothing else.
class GpuLaunchesTest : public GpuSuite {
    Q_OBJECT

    struct Counts {
        int64_t launches = 0;
        int64_t waits = 0;
        int64_t events = 0;
    };

    /// A fixture's family with so many layers, and wide enough for every encoding.
    static ModelReference deepModel(const std::string& name, int64_t layers,
                                    const std::filesystem::path& folder) {
        Json config = readJsonFile(fixture("models/" + name + "/config.json"));
        config.update({{"num_hidden_layers", layers},
                       {"hidden_size", 64},
                       {"intermediate_size", 64},
                       {"dtype", "bfloat16"}});
        if (config.contains("moe_intermediate_size"))
            config.update({{"moe_intermediate_size", 32},
                           {"num_local_experts", 16},
                           {"num_experts", 16},
                           {"num_experts_per_tok", 8},
                           {"mlp_only_layers", Json::array()},
                           {"decoder_sparse_step", 1}});
        config.erase("layer_types");
        return writeModel(config, folder, "bfloat16", randomValues);
    }

    /// Of the last of a few tokens, in a run that is profiled and traced as the window's are.
    static Counts countsOfAToken(OpenModel& model, const Placement& place) {
        model.place({{"", place}});
        Counts before;
        Counts last;
        RunListeners listeners;
        listeners.records = [](const std::vector<CallRecord>&) {};
        listeners.trace = [](const TracePiece&) {};
        listeners.logits = [&](const at::Tensor&) {
            const simulated::Runtime::Handle runtime;
            const Counts now{runtime->launches, runtime->hostWaits, runtime->events};
            last = {now.launches - before.launches, now.waits - before.waits, now.events - before.events};
            before = now;
        };
        runModel(model, repeatingInputs(5, Speedups::none()), listeners);
        return last;
    }

private Q_SLOTS:
    void aTokenTakesFewLaunchesAndWaits_data() {
        QTest::addColumn<QString>("name");
        QTest::addColumn<int>("layers");
        QTest::addColumn<int>("mostLaunches");
        QTest::newRow("Llama") << "llama" << 32 << 450;
        QTest::newRow("Qwen3's mixture") << "qwen3_moe" << 48 << 900;
    }
    void aTokenTakesFewLaunchesAndWaits() {
        SIMULATED_ONLY();
        QFETCH(const QString, name);
        QFETCH(const int, layers);
        QFETCH(const int, mostLaunches);
        const TemporaryFolder folder;
        OpenModel model(deepModel(name.toStdString(), layers, folder.path()));
        Placement quantised{gpuLane(0), gpuLane(0), Precision::Q4_K};
        quantised.cache.precision = CachePrecision::Int8;
        for (const Placement& place : {onGpu(0), quantised}) {
            const Counts counts = countsOfAToken(model, place);
            qInfo() << counts.launches << "launches," << counts.waits << "waits and" << counts.events
                    << "events";
            QCOMPARE_LE(counts.launches, mostLaunches);
            QCOMPARE_LE(counts.waits, 2);
            // One for each block, and a few for the ends of the model.
            QCOMPARE_LE(counts.events, layers + 24);
        }

        // On a card that takes no time but for its launches, the prediction counts about as many.
        Machine machine{{MachineLane::simulatedGpu(0, gibibyte), MachineLane::cpu(gibibyte, gibibyte, 1),
                         MachineLane::disk()}};
        machine.lanes.front().rates = {Rates::Source::Described, 1e20, 1e20, 1e20, 1e20, 1};
        const Prediction prediction(Layout(model.outline(), {{"", onGpu(0)}}), machine,
                                    repeatingInputs(5).shape());
        const double share =
            prediction.token.seconds() / static_cast<double>(countsOfAToken(model, onGpu(0)).launches);
        QVERIFY2(share > 0.8 && share < 1.25, formatNumber(share).c_str());
    }

    void aGgufsHeadsTakeNoLaunchOfTheirOwn() {
        SIMULATED_ONLY();
        const TemporaryFolder folder;
        OpenModel model(deepModel("llama", 2, folder.path()));
        const int64_t plain = countsOfAToken(model, onGpu(0)).launches;
        dynamic_cast<Linear&>(model.module().module("model.layers.0.self_attn.q_proj")).interleaveHeads(4);
        QCOMPARE(countsOfAToken(model, onGpu(0)).launches, plain);
    }

    void joinedKernelsGiveTheBitsAndCountsOfSingleModules_data() {
        addModelRows({"llama", "phi3", "gemma3", "qwen3_moe", "mixtral", "qwen3_5_moe", "deepseek_v3",
                      "nemotron_h", "gemma4"});
    }
    void joinedKernelsGiveTheBitsAndCountsOfSingleModules() {
        QFETCH(const std::string, name);
        OpenModel model(fixtureModel(name, "bfloat16"));
        const RunInputs inputs = repeatingInputs(6, Speedups::none());
        for (const Precision precision : {Precision::Model, Precision::Int8}) {
            const Generated joined = generate(model, {{"", {gpuLane(0), gpuLane(0), precision}}}, inputs);
            const Generated streamed = generate(model, {{"", {Lane::cpu(), gpuLane(0), precision}}}, inputs);
            QVERIFY(joined.logits.equal(streamed.logits));
            QVERIFY(joined.result.routing == streamed.result.routing);
        }
    }

    void aHookOnOneLinearRunsForEveryToken() {
        for (const auto& [name, path] : {std::pair("llama", "model.layers.1.mlp.up_proj"),
                                         std::pair("llama", "model.layers.1.mlp.act_fn"),
                                         std::pair("mixtral", "model.layers.1.mlp.experts.2.down_proj")}) {
            OpenModel model(fixtureModel(name));
            const RunInputs inputs = repeatingInputs(12, Speedups::none());
            const Generated unhooked = generate(model, {{"", onGpu(0)}}, inputs);
            int64_t tokens = 0;
            addLambdaHook(model.module().module(path)).after = [&](Value& output) {
                tokens += gpu::tokensOf(output.tensor());
            };
            const Generated hooked = generate(model, {{"", onGpu(0)}}, inputs);
            QVERIFY(hooked.logits.equal(unhooked.logits));
            const Routing& routing = unhooked.result.routing;
            QCOMPARE(tokens, routing.isEmpty() ? inputs.ids.size(1) + 11 : routing.counts().at(1).at(2));
        }
    }

    void oneLinearOfAnExpertCanMoveAndLeavesNothingBehind() {
        OpenModel model(fixtureModel("mixtral"));
        const RunInputs inputs = repeatingInputs(6, Speedups::none());
        const int64_t before = bytesOn(gpu(0));
        const Generated whole = generate(model, {{"", onGpu(0)}}, inputs);
        const Plan split{{"", onGpu(0)},
                         {"model.layers.0.mlp.experts.3.up_proj", Placement::disk(gpuLane(0))}};
        QVERIFY(generate(model, split, inputs).logits.equal(whole.logits));
        QVERIFY(generate(model, {{"", onGpu(0)}}, inputs).logits.equal(whole.logits));
        model.place({{"", Placement::cpu()}});
        SIMULATED_ONLY();
        QCOMPARE(bytesOn(gpu(0)), before);
    }

    void layersAreTimedInEveryTokenAndTheirPartsInSome() {
        OpenModel model(fixtureModel("llama"));
        const Generated run = generate(model, {{"", onGpu(0)}}, repeatingInputs(7, Speedups::none()));
        const auto entry = [&](const char* path) {
            return run.profile[model.outline().find(path).value_or(rootModule)];
        };
        QCOMPARE(entry("model.layers.1").generationSteps, 6);
        QCOMPARE(entry("model.layers.1.mlp.gate_proj").generationSteps, 1);
        QCOMPARE_GT(entry("model.layers.1.mlp.gate_proj").times(Phase::Generation).compute, 0);
        QCOMPARE_GT(entry("model.layers.1.mlp.gate_proj").memory.weights, 0);
    }

    void aTokensEventsAreReadWhileTheNextRuns() {
        OpenModel model(fixtureModel("llama"));
        model.place({{"", onGpu(0)}});
        int64_t stepsEnded = 0;
        std::map<int64_t, int64_t> endedBeforeDelivery;
        RunListeners listeners;
        listeners.logits = [&](const at::Tensor&) { ++stepsEnded; };
        listeners.records = [&](const std::vector<CallRecord>& records) {
            for (const CallRecord& record : records) {
                if (record.module == rootModule) endedBeforeDelivery[record.step] = stepsEnded;
            }
        };
        runModel(model, repeatingInputs(5, Speedups::none()), listeners);
        QVERIFY(endedBeforeDelivery == (std::map<int64_t, int64_t>{{0, 0}, {1, 2}, {2, 3}, {3, 4}, {4, 5}}));
    }
};

LAYERLANE_SUITE(GpuLaunchesTest)

}  // namespace layerlane::test

#include "gpu_launches_test.moc"
