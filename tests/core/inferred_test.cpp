#include "core/plan/cost/fit.h"
#include "core/plan/exchange/export_plan.h"
#include "core/plan/inferred/inferred_model.h"
#include "core/report/view/problems.h"
#include "tests/core/made_up_checkpoint.h"
#include "tests/core/toy_outline.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// What is worked out for a checkpoint that is not built in, and what is left out.
class InferredTest : public QObject {
    Q_OBJECT

    static Shapes decoder(const Shapes& block = {}) {
        return Shapes{{"model.embed_tokens", {100, 64}}, {"lm_head", {100, 64}}} +
               blocksOf("model.layers", 4,
                        [&](int) { return block + Shapes{{"self_attn.o_proj", {64, 64}}}; });
    }

    /// Of four layers, each with four heads of 16 that share two heads of keys.
    static ModelSummary modelOf(const Json& changes, const Shapes& shapes = decoder()) {
        Json config = {{"architectures", Json::array({"OtherForCausalLM"})},
                       {"hidden_size", 64},
                       {"vocab_size", 100},
                       {"num_hidden_layers", 4},
                       {"num_attention_heads", 4},
                       {"num_key_value_heads", 2}};
        config.update(changes);
        const Json sent = inferModel(madeUpCheckpoint(shapes), config).toJson();
        return ModelSummary::fromJson(JsonView(sent, "The summary"));
    }

    Situation situationOf(const ModelSummary& model, Placement place = Placement::cpu()) const {
        return {model.outline, {{"", place}}, machine_, {.context = 1000, .chunkTokens = 10}};
    }

    const Machine machine_ = toyMachine({{Lane::cpu(), gibibyte}});

private Q_SLOTS:
    void eachLayerKeepsWhatItsKindDoes() {
        const auto cacheWith = [&](const Json& changes) {
            const ModelSummary model = modelOf(changes);
            return model.outline.gaps().memory.empty() ? situationOf(model).fit.lanes().at(Lane::cpu()).cache
                                                       : -1;
        };
        // Keys and values in 16 bits. A window also holds the chunk that is being read.
        constexpr int64_t token = int64_t{2} * 2 * 16 * 2;
        constexpr int64_t full = 1000 * token;
        constexpr int64_t window = (50 + 10) * token;
        QCOMPARE(cacheWith(Json::object()), 4 * full);
        QCOMPARE(cacheWith({{"sliding_window", 50}}), 4 * window);
        QCOMPARE(cacheWith({{"sliding_window", 50}, {"use_sliding_window", false}}), 4 * full);
        QCOMPARE(cacheWith({{"sliding_window", 50}, {"sliding_window_pattern", 2}}), 2 * window + 2 * full);
        const Json types = {"sliding_attention", "sliding_attention", "sliding_attention", "full_attention"};
        QCOMPARE(cacheWith({{"sliding_window", 50}, {"layer_types", types}, {"global_head_dim", 32}}),
                 3 * window + 2 * full);
        QCOMPARE(cacheWith({{"num_kv_shared_layers", 1}}), 3 * full);
        QCOMPARE(cacheWith({{"kv_lora_rank", 20}, {"qk_rope_head_dim", 4}, {"qk_nope_head_dim", 16}}),
                 4 * 1000 * 24 * 2);
        QCOMPARE(
            cacheWith(
                {{"kv_lora_rank", 20}, {"qk_rope_head_dim", 4}, {"index_topk", 9}, {"index_head_dim", 8}}),
            4 * 1000 * 32 * 2);
        // A matrix for each head of values, and the last three inputs of the convolution, in float32.
        constexpr int64_t delta = int64_t{4} * (6 * 8 * 10 + 3 * (2 * 2 * 8 + 6 * 10));
        QCOMPARE(cacheWith({{"full_attention_interval", 4},
                            {"linear_num_value_heads", 6},
                            {"linear_num_key_heads", 2},
                            {"linear_key_head_dim", 8},
                            {"linear_value_head_dim", 10}}),
                 full + 3 * delta);
        constexpr int64_t mamba = int64_t{4} * (4 * 8 * 16 + 3 * (4 * 8 + 2 * 2 * 16));
        QCOMPARE(cacheWith({{"hybrid_override_pattern", "ME*M"},
                            {"mamba_num_heads", 4},
                            {"mamba_head_dim", 8},
                            {"ssm_state_size", 16},
                            {"n_groups", 2}}),
                 full + 2 * mamba);
    }

    void aCacheThatCannotBeKnownIsLeftOutAndProblemsSaysSo() {
        const Json types = {"full_attention", "spiral_attention", "full_attention", "full_attention"};
        Checkpoint recurrent = madeUpCheckpoint(decoder());
        recurrent.tensors["model.layers.1.self_attn.A_log"] = recurrent.tensors.at("lm_head.weight");
        const Json plain = {{"architectures", Json::array({"OtherForCausalLM"})},
                            {"hidden_size", 64},
                            {"num_hidden_layers", 4},
                            {"num_attention_heads", 4}};
        for (const ModelSummary& model :
             {modelOf({{"layer_types", types}}), modelOf({{"full_attention_interval", 2}}),
              inferModel(recurrent, plain)}) {
            const Situation situation = situationOf(model);
            QCOMPARE(situation.fit.lanes().at(Lane::cpu()).cache, 0);
            VERIFY_CONTAINS(findProblems(situation, machine_, model.unknowns).at(0).text,
                            "Its cache is not counted");
        }
    }

    void aTokenReadsItsShareOfTheExpertsAndNoTower() {
        const Json counts = {{"num_experts", 8}, {"num_experts_per_tok", 2}};
        const Shapes unused{{"visual.blocks.0.attn", {640, 64}}, {"mtp.fc", {640, 64}}};
        const Shapes shared{{"mlp.shared_experts.up_proj", {32, 64}}};
        for (const Shapes& experts :
             {blocksOf("mlp.experts", 8, [](int) { return Shapes{{"up_proj", {32, 64}}}; }),
              Shapes{{"mlp.experts", {8, 32, 64}}}, Shapes{{"moe.input_linear", {8, 32, 64}}}}) {
            const ModelSummary model = modelOf(counts, decoder(experts + shared) + unused);
            const Prediction prediction = situationOf(model, Placement::disk()).prediction;
            QVERIFY(prediction.isKnown());
            // One row of the table, the head, and in each layer attention and three experts.
            QCOMPARE(prediction.token.diskBytes, 2 * (64 + 100 * 64 + 4 * (64 * 64 + 3 * 32 * 64)));
            VERIFY_CONTAINS(
                modelOf(Json::object(), decoder(experts + Shapes{{"experts", {64}}})).outline.gaps().times,
                "share of its experts");
        }
        VERIFY_CONTAINS(modelOf(counts).outline.gaps().times, "share of its experts");
    }

    void adaptersAndPipelinesGetNoTimes() {
        const Shapes factors =
            blocksOf("model.layers", 4, [](int) { return Shapes{{"self_attn.q_proj.lora_A", {2, 64}}}; });
        Checkpoint pipeline = madeUpCheckpoint(decoder());
        pipeline.format = Checkpoint::Format::Pipeline;
        for (const auto& [model, reason] :
             {std::pair(modelOf(Json::object(), factors), "an adapter"),
              std::pair(inferModel(pipeline, {}), "a pipeline"),
              std::pair(inferModel(madeUpCheckpoint(decoder()), {}), "not known how often")}) {
            const Situation situation = situationOf(model, Placement::disk());
            VERIFY_CONTAINS(situation.prediction.whyUnknown, reason);
            QVERIFY(!situation.prediction.toJson().contains("seconds_per_token"));
            QVERIFY(exportPlan(PlanFormat::Csv, {situation.layout, machine_}).text.ends_with(",,\r\n"));
            for (const Problem& problem : findProblems(situation, machine_, model.unknowns))
                QCOMPARE(problem.kind, Problem::Kind::Unknown);
        }
    }
};

LAYERLANE_SUITE(InferredTest)

}  // namespace layerlane::test

#include "inferred_test.moc"
