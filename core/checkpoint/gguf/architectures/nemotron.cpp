// Nemotron-H and Nemotron 3, each of whose layers is one of Mamba-2, attention, an MLP and experts.

#include <algorithm>

#include "core/checkpoint/gguf/gguf_config.h"

namespace layerlane {
namespace {

void writeMambaSizes(GgufConfig& config) {
    GgufKeys& keys = config.keys;
    const int64_t heads = keys.size("ssm.time_step_rank");
    const int64_t inner = keys.size("ssm.inner_size");
    if (inner % heads != 0) keys["ssm.inner_size"].expect("a multiple of ssm.time_step_rank");
    config["mamba_num_heads"] = heads;
    config["mamba_head_dim"] = inner / heads;
    config["ssm_state_size"] = keys.size("ssm.state_size");
    config["n_groups"] = keys.size("ssm.group_count");
    config["conv_kernel"] = keys.size("ssm.conv_kernel");
}

void writeNemotronExperts(GgufConfig& config) {
    config.writeGroupedExperts();
    config["moe_shared_expert_intermediate_size"] = config.keys.size("expert_shared_feed_forward_length");
    if (const int64_t latent = config.keys["moe_latent_size"].integerOr(0); latent > 0)
        config["moe_latent_size"] = latent;
}

void describeNemotronGguf(GgufConfig& config) {
    GgufKeys& keys = config.keys;
    const bool hasExperts = keys.architecture() == "nemotron_h_moe";
    config["model_type"] = "nemotron_h";
    // Its attention has no rotary embeddings.
    keys.ignore({"rope.dimension_count", "rope.freq_base"});
    keys.requireOnly("attention.value_length", config.headSize);
    config["head_dim"] = config.headSize;
    config["layer_norm_epsilon"] =
        keys.positiveOr("attention.layer_norm_rms_epsilon", config.epsilon("attention.layer_norm_epsilon"));
    writeMambaSizes(config);
    if (hasExperts) writeNemotronExperts(config);

    // These are 0 in a layer of another kind.
    const std::vector<int64_t> keyHeads = config.requiredByLayer("attention.head_count_kv");
    const std::vector<int64_t> widths = config.requiredByLayer("feed_forward_length");
    config["num_key_value_heads"] = std::max<int64_t>(std::ranges::max(keyHeads), 1);
    config["intermediate_size"] = std::max<int64_t>(std::ranges::max(widths), 1);
    config["use_conv_bias"] = config.anyLayerHas("ssm_conv1d.bias");
    config["mlp_bias"] = config.anyLayerHas("ffn_down.bias");
    std::string pattern;
    for (size_t layer = 0; layer < widths.size(); ++layer) {
        pattern += widths[layer] > 0 ? (hasExperts ? 'E' : '-') : keyHeads[layer] > 0 ? '*' : 'M';
        const int64_t cached = keyHeads[layer] * config.headSize;
        config.shareRows(static_cast<int64_t>(layer), "attn_qkv",
                         {config.heads * config.headSize, cached, cached});
    }
    config["hybrid_override_pattern"] = pattern;
}

}  // namespace

std::vector<GgufArchitecture> nemotronGgufs() {
    using enum GgufName::Shape;
    const GgufNaming naming{
        "model.layers",
        {{"token_embd", "model.embeddings"}, {"output_norm", "model.norm_f"}, {"output", "lm_head"}},
        {{"attn_norm", "norm"},
         {"ssm_in", "mixer.in_proj"},
         {"ssm_conv1d", "mixer.conv1d", Convolution},
         {"ssm_norm", "mixer.norm", Flat},
         {"ssm_out", "mixer.out_proj"},
         {"attn_q", "mixer.q_proj"},
         {"attn_k", "mixer.k_proj"},
         {"attn_v", "mixer.v_proj"},
         {"attn_qkv", "mixer.q_proj"},
         {"attn_qkv", "mixer.k_proj"},
         {"attn_qkv", "mixer.v_proj"},
         {"attn_output", "mixer.o_proj"},
         {"ffn_up", "mixer.up_proj"},
         {"ffn_down", "mixer.down_proj"},
         {"ffn_gate_inp", "mixer.gate"},
         {"ffn_up_exps", "mixer.experts.*.up_proj"},
         {"ffn_down_exps", "mixer.experts.*.down_proj"},
         {"ffn_up_shexp", "mixer.shared_experts.up_proj"},
         {"ffn_down_shexp", "mixer.shared_experts.down_proj"},
         {"ffn_latent_down", "mixer.fc1_latent_proj"},
         {"ffn_latent_up", "mixer.fc2_latent_proj"}},
        {{"ssm_a", "mixer.A_log", Flat},
         {"ssm_d", "mixer.D", Flat},
         {"ssm_dt.bias", "mixer.dt_bias"},
         {"exp_probs_b.bias", "mixer.gate.e_score_correction_bias"}}};
    return {{"nemotron_h", "NemotronHForCausalLM", naming, &describeNemotronGguf},
            {"nemotron_h_moe", "NemotronHForCausalLM", naming, &describeNemotronGguf, true}};
}

}  // namespace layerlane
