// GPT-2, GPT-NeoX and gpt-oss.

#include "core/checkpoint/gguf/gguf_config.h"
#include "core/checkpoint/gguf/gguf_rope.h"

namespace layerlane {
namespace {

/// For the families whose heads divide the hidden state, and all have keys of their own.
void requirePlainGgufHeads(GgufConfig& config) {
    config.keys.requireOnly("attention.head_count_kv", config.heads);
    for (const char* key : {"attention.key_length", "attention.value_length"})
        config.keys.requireOnly(key, config.hidden / config.heads);
}

void describeGpt2Gguf(GgufConfig& config) {
    requirePlainGgufHeads(config);
    config["n_inner"] = config.keys.size("feed_forward_length");
    config["layer_norm_epsilon"] = config.epsilon("attention.layer_norm_epsilon");
}

void describeNeoXGguf(GgufConfig& config) {
    requirePlainGgufHeads(config);
    config["model_type"] = "gpt_neox";
    config["intermediate_size"] = config.keys.size("feed_forward_length");
    config["layer_norm_eps"] = config.epsilon("attention.layer_norm_epsilon");
    config["use_parallel_residual"] = config.keys["use_parallel_residual"].flag();
    config["rotary_pct"] = 1;
    config["rope_parameters"] = ggufRope(config.keys, config.tensors, config.headSize);
}

void describeGptOssGguf(GgufConfig& config) {
    GgufKeys& keys = config.keys;
    config.writeLlamaLike();
    config["model_type"] = "gpt_oss";
    config["intermediate_size"] = keys.size("expert_feed_forward_length");
    config.writeExperts("num_local_experts");
    config.writeWindowsByLayer(128, 2);
    Json& rope = config["rope_parameters"];
    keys.requireOnly("rope.freq_base_swa", rope["rope_theta"]);
    // The first files lack the key, and the published models do not truncate.
    if (rope.contains("truncate")) rope["truncate"] = keys["rope.scaling.yarn_truncate"].flagOr(false);
}

}  // namespace

std::vector<GgufArchitecture> gptGgufs() {
    using namespace gguf_names;
    const GgufNaming gpt2{"transformer.h",
                          {{"token_embd", "transformer.wte"},
                           {"position_embd", "transformer.wpe"},
                           {"output_norm", "transformer.ln_f"},
                           {"output", "lm_head"}},
                          {{"attn_norm", "ln_1"},
                           {"attn_qkv", "attn.c_attn"},
                           {"attn_output", "attn.c_proj"},
                           {"ffn_norm", "ln_2"},
                           {"ffn_up", "mlp.c_fc"},
                           {"ffn_down", "mlp.c_proj"}}};
    const GgufNaming neoX{"gpt_neox.layers",
                          {{"token_embd", "gpt_neox.embed_in"},
                           {"output_norm", "gpt_neox.final_layer_norm"},
                           {"output", "lm_head"}},
                          {{"attn_norm", "input_layernorm"},
                           {"attn_qkv", "attention.query_key_value"},
                           {"attn_output", "attention.dense"},
                           {"ffn_norm", "post_attention_layernorm"},
                           {"ffn_up", "mlp.dense_h_to_4h"},
                           {"ffn_down", "mlp.dense_4h_to_h"}}};
    const GgufNaming gptOss{
        "model.layers",
        outer(),
        joined({attention(),
                experts("mlp.experts"),
                {{"post_attention_norm", "post_attention_layernorm"}, {"ffn_gate_inp", "mlp.router"}}}),
        {{"attn_sinks.weight", "self_attn.sinks"}}};
    return {{"gpt2", "GPT2LMHeadModel", gpt2, &describeGpt2Gguf},
            {"gptneox", "GPTNeoXForCausalLM", neoX, &describeNeoXGguf},
            {"gpt-oss", "GptOssForCausalLM", gptOss, &describeGptOssGguf}};
}

}  // namespace layerlane
