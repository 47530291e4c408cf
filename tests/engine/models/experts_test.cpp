#include <numeric>

#include "core/plan/cost/fit.h"
#include "core/plan/planners/planner.h"
#include "tests/engine/support.h"

namespace layerlane::test {

class ExpertsTest : public GpuSuite {
    Q_OBJECT

    static constexpr int64_t layers = 2;
    static constexpr int64_t chosen = 2;
    static constexpr int64_t expertBytes = int64_t{3} * 256 * 512 * 4;

    static Json config() {
        return {{"model_type", "mixtral"},  {"vocab_size", 100},           {"hidden_size", 256},
                {"intermediate_size", 512}, {"num_hidden_layers", layers}, {"num_attention_heads", 4},
                {"num_key_value_heads", 4}, {"num_local_experts", 8},      {"num_experts_per_tok", chosen}};
    }

private Q_SLOTS:
    void onlyTheChosenAreReadFromDisk() {
        const TemporaryFolder folder;
        OpenModel model(writeModel(config(), folder.path(), "float32"));
        for (const Lane device : {Lane::cpu(), Lane::gpu(0)}) {
            const Plan plan{{"", {device, device}},
                            {"model.layers.0.mlp.experts", Placement::disk(device)},
                            {"model.layers.1.mlp.experts", Placement::disk(device)}};
            const RunResult result = generate(model, plan, {at::ones({1, 3}, at::kLong), {}, 6}).result;
            QCOMPARE_GE(result.diskBytesPerToken, layers * chosen * expertBytes);
            QCOMPARE_LE(result.diskBytesPerToken, layers * chosen * expertBytes * 11 / 10);
        }
    }

    void anExpertThatIsNeverChosenIsNeverRead() {
        const OpenModel opened(fixtureModel("qwen3_moe"));
        const auto weights = std::make_shared<WatchedWeights>(opened.weights());
        Dispatcher dispatcher(opened.module(), {.checkpoint = weights});
        dispatcher.apply({{"", Placement::cpu()}, {"model.layers.0.mlp.experts", Placement::disk()}});
        for (int64_t token = 0; token < 10; ++token) {
            weights->takeReads();
            opened.module()(at::full({1, 1}, token, at::kLong));
            dispatcher.settle();
            // Three matrices of each of two experts.
            QCOMPARE(weights->takeReads().size(), 6);
        }
    }

    void aRunCountsEveryChoice() {
        OpenModel model(fixtureModel("qwen3_moe"));
        const Routing routing =
            generate(model, {{"", Placement::cpu()}}, {expectedTensor("qwen3_moe", "input_ids"), {}, 9})
                .result.routing;
        QVERIFY(routing.suits(model.outline()));
        // Two sequences of 11 and 8 more tokens each choose two.
        for (const std::vector<int64_t>& mixture : routing.counts())
            QCOMPARE(std::accumulate(mixture.begin(), mixture.end(), int64_t{0}), 2 * (11 + 8) * 2);
    }

    void fastestKeepsTheHotOnesInMemory() {
        Json large = config();
        large.update({{"hidden_size", 2048}, {"intermediate_size", 8192}});
        const Outline outline = outlineFor(large);
        Workload workload{.context = 48};
        workload.routing = Routing({{1, 1, 1, 400, 1, 1, 300, 1}, {1, 350, 1, 1, 1, 1, 1, 350}});
        const Machine machine =
            detectMachine().with({{{Lane::cpu(), 1100 * mebibyte}, {Lane::gpu(0), 0}, {Lane::gpu(1), 0}}});
        const Layout layout(outline, makePlan(outline, machine, PlanRequest::of(workload)));
        QVERIFY(Fit(layout, machine, workload.plannedShape()).fits());
        for (const auto& [mixture, expert] : {std::pair{0, 3}, {0, 6}, {1, 1}, {1, 7}})
            QCOMPARE(layout.laneOf(outline.mixtures()[mixture][expert]), Lane::cpu());
        QVERIFY(layout.laneOf(rootModule) != Lane::cpu());
    }
};

LAYERLANE_SUITE(ExpertsTest)

}  // namespace layerlane::test

#include "experts_test.moc"
