#include "core/plan/cost/fit.h"

#include "tests/engine/support.h"

namespace layerlane::test {

/// Predicted memory against the allocators', on models whose activations dwarf the tolerance.
class FitTest : public GpuSuite {
    Q_OBJECT

    static std::vector<Json> configs() {
        const Json llama = {{"model_type", "llama"},    {"vocab_size", 3000},
                            {"hidden_size", 64},        {"intermediate_size", 4096},
                            {"num_hidden_layers", 2},   {"num_attention_heads", 4},
                            {"num_key_value_heads", 2}, {"max_position_embeddings", 4096}};
        const auto with = [&](const Json& changes) {
            Json config = llama;
            config.update(changes);
            return config;
        };
        return {
            llama,
            with({{"model_type", "mistral"},
                  {"intermediate_size", 64},
                  {"num_attention_heads", 32},
                  {"num_key_value_heads", 8},
                  {"head_dim", 64},
                  {"sliding_window", 40}}),
            with({{"model_type", "qwen3"},
                  {"intermediate_size", 512},
                  {"vocab_size", 200000},
                  {"head_dim", 32},
                  {"tie_word_embeddings", true}}),
            with(
                {{"model_type", "qwen2"}, {"hidden_size", 2048}, {"intermediate_size", 64}, {"head_dim", 8}}),
            {{"model_type", "gpt2"},
             {"vocab_size", 3000},
             {"n_embd", 64},
             {"n_inner", 6000},
             {"n_head", 4},
             {"n_layer", 2},
             {"n_positions", 4096}}};
    }

    /// Each has one large dimension, in another place.
    static std::vector<Json> otherConfigs() {
        const auto with = [](const Json& changes) {
            Json config = configs().front();
            config.update(changes);
            return config;
        };
        return {
            with({{"model_type", "opt"}, {"ffn_dim", 6000}}),
            with({{"model_type", "gpt_neox"}, {"hidden_size", 1536}, {"intermediate_size", 2000}}),
            {{"model_type", "gptj"}, {"vocab_size", 3000}, {"n_embd", 1024}, {"n_head", 8}, {"n_layer", 2}},
            with({{"model_type", "gemma2"}, {"head_dim", 32}, {"sliding_window", 64}}),
            with({{"model_type", "gemma3_text"},
                  {"head_dim", 64},
                  {"num_attention_heads", 32},
                  {"intermediate_size", 64}}),
            with({{"model_type", "phi3"}}),
            with({{"model_type", "mixtral"}, {"num_local_experts", 4}}),
            with({{"model_type", "qwen3_moe"},
                  {"num_experts", 8},
                  {"num_experts_per_tok", 2},
                  {"moe_intermediate_size", 4096}}),
            with({{"model_type", "bert"}, {"vocab_size", 8000}}),
            with({{"model_type", "roberta"}, {"architectures", {"RobertaForSequenceClassification"}}}),
            {{"model_type", "distilbert"},
             {"vocab_size", 3000},
             {"dim", 1024},
             {"hidden_dim", 64},
             {"n_heads", 8},
             {"n_layers", 2}},
            with({{"model_type", "vit"}, {"image_size", 256}, {"patch_size", 16}}),
            {{"model_type", "t5"},
             {"vocab_size", 3000},
             {"d_model", 64},
             {"d_ff", 6000},
             {"num_layers", 2},
             {"num_heads", 16}},
            {{"model_type", "whisper"},
             {"vocab_size", 3000},
             {"d_model", 256},
             {"encoder_attention_heads", 4},
             {"decoder_attention_heads", 4},
             {"max_source_positions", 400},
             {"decoder_start_token_id", 1},
             {"encoder_layers", 2},
             {"decoder_layers", 2}},
            with({{"model_type", "qwen3_5_text"},
                  {"intermediate_size", 64},
                  {"full_attention_interval", 2},
                  {"head_dim", 128},
                  {"linear_num_key_heads", 4},
                  {"linear_num_value_heads", 8}}),
            with({{"model_type", "qwen3_next"},
                  {"full_attention_interval", 2},
                  {"num_experts", 4},
                  {"num_experts_per_tok", 2},
                  {"linear_num_key_heads", 4},
                  {"linear_num_value_heads", 8}}),
            with({{"model_type", "gpt_oss"},
                  {"num_local_experts", 4},
                  {"intermediate_size", 1024},
                  {"num_attention_heads", 16}}),
            with({{"model_type", "gemma4_text"},
                  {"num_hidden_layers", 4},
                  {"num_kv_shared_layers", 2},
                  {"intermediate_size", 256},
                  {"layer_types",
                   {"sliding_attention", "full_attention", "sliding_attention", "full_attention"}},
                  {"vocab_size_per_layer_input", 3000},
                  {"hidden_size_per_layer_input", 64},
                  {"head_dim", 64},
                  {"global_head_dim", 128},
                  {"enable_moe_block", true},
                  {"num_experts", 4},
                  {"top_k_experts", 2},
                  {"moe_intermediate_size", 1024}}),
            with({{"model_type", "deepseek_v3"},
                  {"first_k_dense_replace", 1},
                  {"n_routed_experts", 16},
                  {"intermediate_size", 64},
                  {"moe_intermediate_size", 256},
                  {"q_lora_rank", 64}}),
            with({{"model_type", "glm_moe_dsa"},
                  {"intermediate_size", 64},
                  {"q_lora_rank", 64},
                  {"kv_lora_rank", 128},
                  {"index_topk", 100},
                  {"index_n_heads", 8},
                  {"index_topk_pattern", "FS"}}),
            with({{"model_type", "nemotron_h"},
                  {"intermediate_size", 512},
                  {"mamba_num_heads", 16},
                  {"n_groups", 4},
                  {"moe_latent_size", 32},
                  {"moe_intermediate_size", 512},
                  {"moe_shared_expert_intermediate_size", 512}}),
            with({{"model_type", "llama4_text"},
                  {"intermediate_size", 512},
                  {"num_local_experts", 4},
                  {"attention_chunk_size", 64},
                  {"num_attention_heads", 16},
                  {"no_rope_layer_interval", 2}}),
            with({{"model_type", "deepseek_v4"},
                  {"hidden_size", 512},
                  {"intermediate_size", 64},
                  {"num_hidden_layers", 3},
                  {"compress_ratios", {0, 4, 128}},
                  {"num_hash_layers", 1},
                  {"n_routed_experts", 4},
                  {"num_experts_per_tok", 2},
                  {"num_attention_heads", 16},
                  {"head_dim", 256},
                  {"q_lora_rank", 64},
                  {"o_lora_rank", 32},
                  {"index_n_heads", 8},
                  {"index_topk", 40}}),
            with({{"model_type", "qwen4_exp_text"},
                  {"hidden_size", 768},
                  {"full_attention_interval", 2},
                  {"hc_lowrank", 16},
                  {"num_experts", 4},
                  {"num_experts_per_tok", 2},
                  {"linear_num_key_heads", 2},
                  {"linear_num_value_heads", 4},
                  {"head_dim", 64},
                  {"indexer_n_heads", 4},
                  {"indexer_kv_heads", 1},
                  {"indexer_head_dim", 64},
                  {"indexer_budget", 100},
                  {"indexer_compress_ratio", 4},
                  {"ple_layer_ids", {1}},
                  {"eos_token_id", 3000},
                  {"ngram_vocab_size_base", 500},
                  {"split_ngram_parts", 8}}),
            with({{"model_type", "glm5_next_text"},
                  {"hidden_size", 512},
                  {"intermediate_size", 64},
                  {"num_hidden_layers", 3},
                  {"layer_types", {"linear_attention", "full_attention", "full_attention"}},
                  {"index_topk_pattern", "FFS"},
                  {"linear_num_heads", 8},
                  {"q_lora_rank", 64},
                  {"kv_lora_rank", 128},
                  {"index_topk", 96},
                  {"index_n_heads", 8}})};
    }

    /// What the fit leaves on a real card for cuBLAS and the allocator's gaps, which a run need not use.
    static int64_t allowance(const Fit& fit, Lane lane) {
        if (!isOnCard() || !lane.isGpu()) return 0;
        const MachineLane card = cudaGpus()->describe(lane.gpuIndex());
        return card.workspace + GpuReservation(card.allocator).slackFor(fit.lanes().at(lane).working);
    }

    static void comparePeaks(OpenModel& model, const Plan& plan, const RunInputs& inputs) {
        model.place(plan);
        releaseCachedMemory();
        const Fit fit(Layout(model.outline(), plan), detectMachine().with(gpuSettings()), inputs.shape());
        // Room is left for any expert to get every token, so a lane whose experts are passed over stays
        // emptier.
        const bool dependsOnRouting = !model.outline().mixtures().empty() && plan.entries().size() > 1;
        for (const auto& [lane, measured] : runModel(model, inputs).peakBytes) {
            const int64_t predicted = fit.lanes().at(lane).peak();
            const std::string figures =
                concat(lane.label(), ": predicted ", predicted, ", measured ", measured);
            qInfo("%s", figures.c_str());
            QVERIFY2(predicted >= measured, figures.c_str());
            QVERIFY2(dependsOnRouting || predicted - measured <=
                                             std::max(measured / 20, 32 * mebibyte) + allowance(fit, lane),
                     figures.c_str());
        }
    }

private Q_SLOTS:
    void thePeakIsNeverBelowTheMeasuredNorFarAbove_data() {
        QTest::addColumn<int>("trial");
        for (int trial = 0; trial < 30; ++trial) QTest::addRow("%d", trial) << trial;
    }

    void thePeakIsNeverBelowTheMeasuredNorFarAbove() {
        QFETCH(const int, trial);
        std::mt19937 random(trial);
        const TemporaryFolder folder;
        OpenModel model(
            writeModel(configs()[trial % 5], folder.path(), trial % 4 == 3 ? "bfloat16" : "float32"));
        const std::vector<Plan> plans{
            {{"", Placement::cpu()}},
            {{"", onGpu(0)}},
            {{"", {Lane::disk(), Lane::cpu(), trial % 2 == 0 ? Precision::Int8 : Precision::Model}}},
            {{"", {Lane::cpu(), Lane::gpu(0), trial % 2 == 0 ? Precision::Float8 : Precision::Model}}},
            randomPlan(model.outline(), {Lane::cpu(), Lane::gpu(0)}, random),
            randomPlan(model.outline(), {Lane::cpu(), Lane::gpu(0), gpuLane(1)}, random)};
        const Plan& plan = plans[trial / 5];
        const int64_t batch = int64_t{1} << random() % 6;
        const int64_t tokens = (2000 + static_cast<int64_t>(random() % 1500)) / std::max<int64_t>(batch, 2);
        RunInputs inputs{at::randint(3000, {batch, tokens}, at::kLong), {}, 3};
        if (batch > 1 && random() % 2 == 0)
            inputs.padding = at::arange(tokens).ge(at::arange(batch).unsqueeze(1));

        comparePeaks(model, plan, inputs);
    }

    void soItIsForEveryFamily_data() {
        QTest::addColumn<int>("family");
        int family = 0;
        for (const Json& config : otherConfigs())
            QTest::newRow(config["model_type"].get<std::string>().c_str()) << family++;
    }

    void soItIsForEveryFamily() {
        QFETCH(const int, family);
        std::mt19937 random(family);
        const TemporaryFolder folder;
        OpenModel model(writeModel(otherConfigs()[family], folder.path(), "float32"));
        const ModelTraits& traits = model.module().traits();
        constexpr int64_t batch = 6;
        constexpr int64_t tokens = 300;
        const at::Tensor ids = at::randint(3000, {batch, tokens}, at::kLong);
        const at::Tensor padding = at::arange(tokens).ge(at::arange(batch).unsqueeze(1));
        RunInputs inputs{ids, padding};
        if (traits.task == Task::TransformText) inputs = {.source = ids, .sourcePadding = padding};
        if (takesFiles(traits.task))
            inputs = {.source = at::stack(std::vector(batch, at::randn(traits.featureShape)))};
        inputs.complete(model, 3, "The input");
        comparePeaks(model, {{"", Placement::cpu()}}, inputs);
        comparePeaks(model, randomPlan(model.outline(), {Lane::cpu(), Lane::gpu(0), gpuLane(1)}, random),
                     inputs);
    }

    void soItIsForOtherHeadsAndForT5InFloat16_data() {
        addModelRows({"LlamaModel", "LlamaForSequenceClassification", "BertModel", "T5EncoderModel",
                      "T5ForConditionalGeneration"});
    }

    void soItIsForOtherHeadsAndForT5InFloat16() {
        QFETCH(const std::string, name);
        const bool isT5 = name.starts_with("T5");
        Json config = configs().front();
        // A decoder's cache would be larger than the tolerance, if it kept one.
        config.update({{"hidden_size", 512},
                       {"intermediate_size", 64},
                       {"num_hidden_layers", 6},
                       {"num_key_value_heads", 4}});
        if (isT5)
            config = {
                {"vocab_size", 3000}, {"d_model", 1024}, {"d_ff", 1024}, {"num_layers", 2}, {"num_heads", 2}};
        config["model_type"] = isT5 ? "t5" : name == "BertModel" ? "bert" : "llama";
        config["architectures"] = Json::array({name});
        const TemporaryFolder folder;
        OpenModel model(writeModel(config, folder.path(), isT5 ? "float16" : "float32"));
        const at::Tensor ids = at::ones({6, 300}, at::kLong);
        RunInputs inputs = generates(model.summary().task) ? RunInputs{.source = ids} : RunInputs{ids};
        inputs.complete(model, 3, "The input");
        std::mt19937 random(1);
        comparePeaks(model, {{"", Placement::cpu()}}, inputs);
        comparePeaks(model, randomPlan(model.outline(), {Lane::cpu(), Lane::gpu(0)}, random), inputs);
    }

    void soItIsWithChunksAndPlacedCaches_data() { thePeakIsNeverBelowTheMeasuredNorFarAbove_data(); }
    void soItIsWithChunksAndPlacedCaches() {
        QFETCH(const int, trial);
        std::mt19937 random(trial);
        Json config = trial % 5 == 4 ? otherConfigs()[trial % 2 == 0 ? 3 : 6] : configs()[1];
        if (trial % 5 < 2) config["sliding_window"] = nullptr;
        const TemporaryFolder folder;
        OpenModel model(writeModel(config, folder.path(), trial % 4 == 3 ? "bfloat16" : "float32"));
        const std::vector<Plan> plans{
            {{"", Placement::disk()}},
            {{"", onGpu(0)}},
            randomPlan(model.outline(), {Lane::cpu(), Lane::gpu(0), gpuLane(1)}, random)};
        Plan plan = plans[trial % 3];
        plan = withCacheInRam(plan, Layout(model.outline(), plan), random() % 3 == 0);
        plan = withCacheAs(plan, Layout(model.outline(), plan),
                           random() % 2 == 0 ? CachePrecision::Int8 : CachePrecision::Model);
        const int64_t tokens = 400 + static_cast<int64_t>(random() % 200);
        RunInputs inputs{at::randint(3000, {2, tokens}, at::kLong), {}, 3, trial % 7 == 0};
        if (random() % 2 == 0) inputs.padding = at::arange(tokens).ge(at::arange(2).unsqueeze(1));
        inputs.chunkTokens = 30 + static_cast<int64_t>(random() % 270);
        comparePeaks(model, plan, inputs);
    }

    void aRotaryEmbeddingOnItsOwnIsCounted() {
        const TemporaryFolder folder;
        OpenModel model(writeModel(configs()[1], folder.path(), "float32"));
        comparePeaks(model, {{"", Placement::cpu()}, {"model.rotary_emb", onGpu(0)}},
                     {at::ones({1, 200}, at::kLong), {}, 2});
    }

    void logitsForEveryPositionAreCounted() {
        const TemporaryFolder folder;
        OpenModel model(writeModel(configs()[2], folder.path(), "float32"));
        const RunInputs inputs{at::ones({2, 60}, at::kLong), {}, 9, true};
        const Plan plan{{"", onGpu(0)}};
        const Fit fit(Layout(model.outline(), plan), detectMachine(), inputs.shape());
        for (const auto& [lane, measured] : generate(model, plan, inputs).result.peakBytes) {
            QCOMPARE_GE(measured, int64_t{2} * 60 * 200000 * 4);
            QCOMPARE_GE(fit.lanes().at(lane).peak(), measured);
            QCOMPARE_LE(fit.lanes().at(lane).peak(), measured + 32 * mebibyte + allowance(fit, lane));
        }
    }
};

LAYERLANE_SUITE(FitTest)

}  // namespace layerlane::test

#include "fit_test.moc"
