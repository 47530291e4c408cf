// DeepSeek V3, and the families with its router: Kimi K2, DeepSeek V3.2 and the GLMs.

#include "core/base/error.h"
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
    const int64_t turning = keys.size("rope.dimension_count");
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

void describeDeepSeek32Gguf(GgufConfig& config) {
    describeDeepSeek2Gguf(config);
    config["model_type"] = "deepseek_v32";
    config["index_n_heads"] = config.keys.size("attention.indexer.head_count");
    config["index_head_dim"] = config.keys.size("attention.indexer.key_length");
    config["index_topk"] = config.keys.size("attention.indexer.top_k");
}

void describeGlmDsaGguf(GgufConfig& config) {
    describeDeepSeek32Gguf(config);
    config["model_type"] = "glm_moe_dsa";
    const std::vector<int64_t> marks = config.byLayer("attention.indexer.types");
    // llama.cpp knows the first files of GLM-5.2, which lack the key, by their context.
    const bool isGlm52 = config.keys.size("context_length") >= 1 << 20;
    for (int64_t layer = 0; layer < config.layers; ++layer) {
        const bool selects =
            marks.empty() ? !isGlm52 || layer < 2 || layer % 4 == 2 : marks[static_cast<size_t>(layer)] != 0;
        config["indexer_types"].push_back(selects ? "full" : "shared");
        if (!selects) config.leaveOut(layer, {"indexer"});
    }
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
        {"glm4moe", "Glm4MoeForCausalLM", glm, &describeGlm4MoeGguf, true},
        {"glm-dsa", "GlmMoeDsaForCausalLM", latent, &describeGlmDsaGguf, true}};
}

}  // namespace layerlane
