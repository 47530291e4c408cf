// Qwen3-Next and Qwen3.5, most of whose layers are gated delta-nets.

#include "core/checkpoint/gguf/gguf_config.h"

namespace layerlane {
namespace {

void describeDeltaNetGguf(GgufConfig& config) {
    GgufKeys& keys = config.keys;
    config.writeAttention();
    config.writePartialRope();
    config.hasShiftedNorms = true;
    // Text has the same position along every axis.
    keys.ignore({"rope.dimension_sections"});

    const int64_t keyHeads = keys.size("ssm.group_count");
    const int64_t keySize = keys.size("ssm.state_size");
    const int64_t valueHeads = keys.size("ssm.time_step_rank");
    const int64_t values = keys.size("ssm.inner_size");
    if (values % valueHeads != 0) keys["ssm.inner_size"].expect("a multiple of ssm.time_step_rank");
    config["linear_conv_kernel_dim"] = keys.size("ssm.conv_kernel");
    config["linear_num_key_heads"] = keyHeads;
    config["linear_key_head_dim"] = keySize;
    config["linear_num_value_heads"] = valueHeads;
    config["linear_value_head_dim"] = values / valueHeads;

    const std::vector<int64_t> marks = config.byLayer("attention.recurrent_layers");
    const int64_t period = keys.sizeOr("full_attention_interval", 4);
    const int64_t mixed = 2 * keyHeads * keySize + values;
    const int64_t cached = config["num_key_value_heads"].get<int64_t>() * config.headSize;
    for (int64_t layer = 0; layer < config.layers; ++layer) {
        const bool isRecurrent =
            marks.empty() ? (layer + 1) % period != 0 : marks[static_cast<size_t>(layer)] != 0;
        config["layer_types"].push_back(isRecurrent ? "linear_attention" : "full_attention");
        if (isRecurrent) {
            config.shareRows(layer, "attn_qkv", {0, 0, 0, mixed});
            config.shareRows(layer, "attn_qkv_gate", {mixed, values});
        } else {
            // Each query has a gate beside it.
            config.shareRows(layer, "attn_qkv", {2 * config.heads * config.headSize, cached, cached, 0});
        }
    }
}

void describeQwen35Gguf(GgufConfig& config) {
    describeDeltaNetGguf(config);
    config["model_type"] = "qwen3_5_text";
    config["intermediate_size"] = config.keys.size("feed_forward_length");
}

void describeQwen35MoeGguf(GgufConfig& config) {
    describeDeltaNetGguf(config);
    config["model_type"] = "qwen3_5_moe_text";
    config.writeExperts("num_experts");
    config["moe_intermediate_size"] = config.keys.size("expert_feed_forward_length");
    config["shared_expert_intermediate_size"] = config.keys.size("expert_shared_feed_forward_length");
    // No layer is dense.
    config.keys.ignore({"feed_forward_length"});
}

void describeQwen3NextGguf(GgufConfig& config) {
    describeQwen35MoeGguf(config);
    config["model_type"] = "qwen3_next";
    config["norm_topk_prob"] = true;
}

}  // namespace

std::vector<GgufArchitecture> deltaNetGgufs() {
    using namespace gguf_names;
    using enum GgufName::Shape;
    const GgufNaming naming{"model.layers",
                            outer(),
                            joined({attention(),
                                    mlp("mlp"),
                                    experts("mlp.experts"),
                                    mlp("mlp.shared_expert", "_shexp"),
                                    {{"post_attention_norm", "post_attention_layernorm"},
                                     {"ffn_gate_inp", "mlp.gate"},
                                     {"ffn_gate_inp_shexp", "mlp.shared_expert_gate", Rows},
                                     {"attn_qkv", "linear_attn.in_proj_qkv"},
                                     {"attn_gate", "linear_attn.in_proj_z"},
                                     {"attn_qkv_gate", "linear_attn.in_proj_qkv"},
                                     {"attn_qkv_gate", "linear_attn.in_proj_z"},
                                     {"ssm_beta", "linear_attn.in_proj_b"},
                                     {"ssm_alpha", "linear_attn.in_proj_a"},
                                     {"ssm_beta_alpha", "linear_attn.in_proj_b"},
                                     {"ssm_beta_alpha", "linear_attn.in_proj_a"},
                                     {"ssm_ba", "linear_attn.in_proj_ba"},
                                     {"ssm_conv1d", "linear_attn.conv1d", Convolution},
                                     {"ssm_norm", "linear_attn.norm"},
                                     {"ssm_out", "linear_attn.out_proj"}}}),
                            {{"ssm_a", "linear_attn.A_log"}, {"ssm_dt.bias", "linear_attn.dt_bias"}}};
    return {{"qwen3next", "Qwen3NextForCausalLM", naming, &describeQwen3NextGguf, true},
            {"qwen35", "Qwen3_5ForCausalLM", naming, &describeQwen35Gguf, true},
            {"qwen35moe", "Qwen3_5MoeForCausalLM", naming, &describeQwen35MoeGguf, true}};
}

}  // namespace layerlane
