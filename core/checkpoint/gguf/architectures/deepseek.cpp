// DeepSeek V3, and what descends from it: Kimi K2, DeepSeek V3.2 and V4, and the GLMs.

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/gguf/gguf_config.h"
#include "core/checkpoint/gguf/gguf_rope.h"

namespace layerlane {
namespace {

void writeDeepSeekMlps(GgufConfig& config) {
    config.writeGroupedExperts();
    config["intermediate_size"] = config.keys.size("feed_forward_length");
    config["first_k_dense_replace"] = config.keys["leading_dense_block_count"].integerOr(0, 0, config.layers);
}

void describeGlm4MoeGguf(GgufConfig& config) {
    config["model_type"] = "glm4_moe";
    config.writeAttention();
    config.writePartialRope();
    config["attention_bias"] = config.has(0, "attn_q.bias") || config.has(0, "attn_qkv.bias");
    config["use_qk_norm"] = config.has(0, "attn_q_norm.weight");
    writeDeepSeekMlps(config);
}

/// Files that keep kv_b_proj in one piece give a head's sizes under the usual keys. The others describe one
/// head that is the latent there.
void writeLatentAttention(GgufConfig& config) {
    GgufKeys& keys = config.keys;
    const int64_t turning = keys["rope.dimension_count"].integer(0, GgufKeys::largestSize);
    const int64_t keySize = keys.sizeOr("attention.key_length_mla", config.headSize);
    if (turning >= keySize) keys["rope.dimension_count"].expect("less than the size of a head");
    keys.ignore({"attention.head_count_kv"});
    config["num_key_value_heads"] = config.heads;
    config["kv_lora_rank"] = keys.size("attention.kv_lora_rank");
    const int64_t queryRank = keys["attention.q_lora_rank"].integerOr(0);
    config["q_lora_rank"] = queryRank > 0 ? Json(queryRank) : Json();
    config["qk_rope_head_dim"] = turning;
    config["qk_nope_head_dim"] = keySize - turning;
    config["v_head_dim"] = keys.sizeOr("attention.value_length_mla", keys.size("attention.value_length"));
    config["rms_norm_eps"] = config.epsilon("attention.layer_norm_rms_epsilon");
    if (turning == 0) return;
    Json rope = ggufRope(keys, config.tensors, turning);
    // The converter writes a tenth of mscale_all_dim, and the published models have the same mscale.
    const double weight = 10 * keys.positiveOr("rope.scaling.yarn_log_multiplier", 0);
    weighGgufYarn(keys, rope, weight, weight);
    config["rope_parameters"] = std::move(rope);
}

void describeDeepSeek2Gguf(GgufConfig& config) {
    config["model_type"] = "deepseek_v3";
    // Some files do not name their router, but only the one that takes sigmoids has this bias.
    if (!config.anyLayerHas("exp_probs_b.bias"))
        throw NotBuiltIn(
            config.keys.source() +
            " has no 'exp_probs_b.bias', so it routes as DeepSeek V2 does, which is not built in.");
    writeLatentAttention(config);
    writeDeepSeekMlps(config);
}

void writeGgufIndexer(GgufConfig& config) {
    config["index_n_heads"] = config.keys.size("attention.indexer.head_count");
    config["index_head_dim"] = config.keys.size("attention.indexer.key_length");
    config["index_topk"] = config.keys.size("attention.indexer.top_k");
}

void describeDeepSeek32Gguf(GgufConfig& config) {
    describeDeepSeek2Gguf(config);
    config["model_type"] = "deepseek_v32";
    writeGgufIndexer(config);
}

/// Unless the file lists the layers that choose keys for themselves, all do, or those of GLM-5.2.
void writeGgufIndexerTypes(GgufConfig& config, bool isGlm52) {
    const std::vector<int64_t> marks = config.byLayer("attention.indexer.types");
    for (int64_t layer = 0; layer < config.layers; ++layer) {
        const bool selects =
            marks.empty() ? !isGlm52 || layer < 2 || layer % 4 == 2 : marks[static_cast<size_t>(layer)] != 0;
        config["indexer_types"].push_back(selects ? "full" : "shared");
        if (!selects)
            config.leaveOut(layer, {"indexer", "indexer_compressor_ape", "indexer_compressor_gate"});
    }
}

void describeGlmDsaGguf(GgufConfig& config) {
    describeDeepSeek32Gguf(config);
    config["model_type"] = "glm_moe_dsa";
    // llama.cpp knows the first files of GLM-5.2, which lack the list, by their context.
    writeGgufIndexerTypes(config, config.keys.size("context_length") >= 1 << 20);
}

/// What DeepSeek V4 and GLM-5.3-Flash share: residual streams, an indexer and clamped MLPs.
void writeGgufStreams(GgufConfig& config) {
    GgufKeys& keys = config.keys;
    config["hc_mult"] = keys.size("hyper_connection.count");
    config["hc_sinkhorn_iters"] = keys.size("hyper_connection.sinkhorn_iterations");
    config["hc_eps"] = config.epsilon("hyper_connection.epsilon");
    config["swiglu_limit"] = keys["swiglu_clamp_exp"].number();
    keys.requireOnly("swiglu_clamp_shexp", config["swiglu_limit"]);
    // The streams' width.
    keys.ignore({"embedding_length_out"});
    writeGgufIndexer(config);
}

void describeDeepSeek4Gguf(GgufConfig& config) {
    GgufKeys& keys = config.keys;
    config["model_type"] = "deepseek_v4";
    config.writeAttention();
    writeGgufStreams(config);
    config["sliding_window"] = keys.size("attention.sliding_window");
    config["q_lora_rank"] = keys.size("attention.q_lora_rank");
    config["o_groups"] = keys.size("attention.output_group_count");
    config["o_lora_rank"] = keys.size("attention.output_lora_rank");
    config["compress_ratios"] = keys.whole("deepseek4.attention.compress_ratios").integers();

    const int64_t turning = keys.size("rope.dimension_count");
    Json rope = ggufRope(keys, config.tensors, turning);
    keys.requireOnly("rope.scaling.attn_factor", 1);
    // Its YaRN has no gain.
    if (!keys["rope.scaling.yarn_attn_factor"]) rope.erase("attention_factor");
    config["qk_rope_head_dim"] = turning;
    config["rope_theta"] = rope["rope_theta"];
    config["compress_rope_theta"] = keys.positiveOr("attention.compress_rope_freq_base", 160000);
    config["rope_scaling"] = std::move(rope);

    constexpr int rootOfSoftplus = 4;
    keys.requireOnly("expert_gating_func", rootOfSoftplus);
    keys.requireOnly("expert_shared_count", 1);
    keys.ignore({"feed_forward_length"});
    config.writeExperts("n_routed_experts");
    config["moe_intermediate_size"] = keys.size("expert_feed_forward_length");
    config["routed_scaling_factor"] = keys.positiveOr("expert_weights_scale", 1);
    const int64_t byToken = keys["hash_layer_count"].integer(0, config.layers);
    config["num_hash_layers"] = byToken;
    for (int64_t layer = 0; layer < config.layers; ++layer) {
        // That bias is for pictures.
        config.leaveOut(layer, {"exp_probs_b_vl"});
        if (layer >= byToken) continue;
        const std::string name = concat("blk.", layer, ".ffn_gate_tid2eid.weight");
        config.placed.push_back(
            {concat("model.layers.", layer, ".mlp.gate.tid2eid"), name, config.take(name)});
    }
}

void describeGlm5NextGguf(GgufConfig& config) {
    GgufKeys& keys = config.keys;
    config["model_type"] = "glm5_next_text";
    keys.requireOnly("rope.dimension_count", 0);
    writeLatentAttention(config);
    writeDeepSeekMlps(config);
    writeGgufStreams(config);
    writeGgufIndexerTypes(config, false);
    config["index_kpool"] = keys.size("attention.indexer.kpool");
    config["index_kpool_always_select_tail"] = keys["attention.indexer.kpool_select_tail"].flagOr(true);
    config["linear_num_heads"] = config.heads;
    config["linear_head_dim"] = keys.size("kda.head_dim");
    config["linear_conv_kernel_dim"] = keys.size("ssm.conv_kernel");
    config["linear_lower_bound"] = keys["kda.gate_lower_bound"].json();
    int64_t denseLayers = config["first_k_dense_replace"];
    for (const int64_t keyHeads : config.requiredByLayer("attention.head_count_kv")) {
        config["layer_types"].push_back(keyHeads == 0 ? "linear_attention" : "full_attention");
        config["mlp_layer_types"].push_back(denseLayers-- > 0 ? "dense" : "sparse");
    }
}

/// The tensors that mix the residual streams of each block.
GgufNames hyperConnectionNames() {
    GgufNames names;
    for (const char* part : {"attn", "ffn"}) {
        for (const char* tensor : {"fn", "base", "scale"})
            names.push_back({concat("hc_", part, "_", tensor, ".weight"), concat(part, "_hc.", tensor)});
    }
    return names;
}

GgufNaming deepSeek4Naming(const GgufNames& mlps, const GgufNames& bias) {
    using namespace gguf_names;
    GgufNaming naming{"model.layers", outer(),
                      joined({mlps,
                              {{"attn_norm", "input_layernorm"},
                               {"ffn_norm", "post_attention_layernorm"},
                               {"attn_q_a", "self_attn.q_a_proj"},
                               {"attn_q_a_norm", "self_attn.q_a_norm"},
                               {"attn_q_b", "self_attn.q_b_proj"},
                               {"attn_kv", "self_attn.kv_proj"},
                               {"attn_kv_a_norm", "self_attn.kv_norm"},
                               {"attn_output_a", "self_attn.o_a_proj", GgufName::Shape::Rows},
                               {"attn_output_b", "self_attn.o_b_proj"},
                               {"indexer.attn_q_b", "self_attn.compressor.indexer.q_b_proj"},
                               {"indexer.proj", "self_attn.compressor.indexer.scorer.weights_proj"}}}),
                      joined({bias,
                              hyperConnectionNames(),
                              {{"attn_sinks.weight", "self_attn.sinks"},
                               {"output_hc_fn.weight", "model.hc_head.hc_fn"},
                               {"output_hc_base.weight", "model.hc_head.hc_base"},
                               {"output_hc_scale.weight", "model.hc_head.hc_scale"}}})};
    for (const GgufName& compressor : GgufNames{{"attn_compressor", "self_attn.compressor"},
                                                {"indexer_compressor", "self_attn.compressor.indexer"}}) {
        naming.inner.push_back({compressor.gguf + "_kv", compressor.module + ".kv_proj"});
        naming.inner.push_back({compressor.gguf + "_gate", compressor.module + ".gate_proj"});
        naming.inner.push_back({compressor.gguf + "_norm", compressor.module + ".kv_norm"});
        naming.loose.push_back({compressor.gguf + "_ape.weight", compressor.module + ".position_bias"});
    }
    return naming;
}

GgufNaming glm5NextNaming(const GgufNaming& latent) {
    using namespace gguf_names;
    using enum GgufName::Shape;
    return {latent.blocks, latent.outer,
            joined({latent.inner,
                    {{"attn_k", "self_attn.k_proj"},
                     {"attn_v", "self_attn.v_proj"},
                     {"ssm_conv1d_q", "self_attn.conv1d.shard_0", Convolution},
                     {"ssm_conv1d_k", "self_attn.conv1d.shard_1", Convolution},
                     {"ssm_conv1d_v", "self_attn.conv1d.shard_2", Convolution},
                     {"ssm_f_a", "self_attn.forget_gate.f_a_proj"},
                     {"ssm_f_b", "self_attn.forget_gate.f_b_proj"},
                     {"ssm_beta", "self_attn.b_proj"},
                     {"ssm_g_a", "self_attn.g_a_proj"},
                     {"ssm_g_b", "self_attn.g_b_proj"},
                     {"ssm_norm", "self_attn.o_norm"}}}),
            joined({latent.loose,
                    hyperConnectionNames(),
                    {{"ssm_a", "self_attn.forget_gate.A_log", Flat},
                     {"ssm_dt.bias", "self_attn.forget_gate.dt_bias"},
                     {"indexer_compressor_ape.weight", "self_attn.indexer.index_kpool_compress_ape"},
                     {"indexer_compressor_gate.weight", "self_attn.indexer.index_kpool_compress_gate"}}})};
}

}  // namespace

std::vector<GgufArchitecture> deepSeekGgufs() {
    using namespace gguf_names;
    using enum GgufName::Shape;
    const GgufNames mlps = joined({mlp("mlp"),
                                   experts("mlp.experts"),
                                   mlp("mlp.shared_experts", "_shexp"),
                                   {{"ffn_gate_inp", "mlp.gate"}}});
    const GgufNames bias{{"exp_probs_b.bias", "mlp.gate.e_score_correction_bias"}};
    const GgufNaming glm{"model.layers", outer(),
                         joined({attention(), mlps, {{"post_attention_norm", "post_attention_layernorm"}}}),
                         bias};
    const GgufNaming latent{"model.layers", outer(),
                            joined({mlps,
                                    {{"attn_norm", "input_layernorm"},
                                     {"attn_q", "self_attn.q_proj"},
                                     {"attn_q_a", "self_attn.q_a_proj"},
                                     {"attn_q_a_norm", "self_attn.q_a_layernorm"},
                                     {"attn_q_b", "self_attn.q_b_proj"},
                                     {"attn_kv_a_mqa", "self_attn.kv_a_proj_with_mqa"},
                                     {"attn_kv_a_norm", "self_attn.kv_a_layernorm"},
                                     {"attn_k_b", "self_attn.k_b_proj", Rows},
                                     {"attn_v_b", "self_attn.v_b_proj", Rows},
                                     {"attn_kv_b", "self_attn.kv_b_proj"},
                                     {"attn_output", "self_attn.o_proj"},
                                     {"indexer.attn_q_b", "self_attn.indexer.wq_b"},
                                     {"indexer.attn_k", "self_attn.indexer.wk"},
                                     {"indexer.k_norm", "self_attn.indexer.k_norm"},
                                     {"indexer.proj", "self_attn.indexer.weights_proj"},
                                     {"ffn_norm", "post_attention_layernorm"}}}),
                            bias};
    return {
        {"deepseek2", "DeepseekV3ForCausalLM Glm4MoeLiteForCausalLM", latent, &describeDeepSeek2Gguf, true},
        {"deepseek32", "DeepseekV32ForCausalLM", latent, &describeDeepSeek32Gguf, true},
        {"deepseek4", "DeepseekV4ForCausalLM", deepSeek4Naming(mlps, bias), &describeDeepSeek4Gguf, true},
        {"glm4moe", "Glm4MoeForCausalLM", glm, &describeGlm4MoeGguf, true},
        {"glm-dsa", "GlmMoeDsaForCausalLM", latent, &describeGlmDsaGguf, true},
        {"glm5-next", "Glm5NextForCausalLM", glm5NextNaming(latent), &describeGlm5NextGguf, true}};
}

}  // namespace layerlane
