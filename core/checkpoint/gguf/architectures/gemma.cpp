// Gemma 2, 3 and 4.

#include "core/checkpoint/gguf/gguf_config.h"
#include "core/checkpoint/gguf/gguf_rope.h"

namespace layerlane {
namespace {

void writeGemmaLogitCap(GgufConfig& config, double usual) {
    const double cap = config.keys.positiveOr("final_logit_softcapping", usual);
    config["final_logit_softcapping"] = cap > 0 ? Json(cap) : Json();
}

/// No key holds the scale of the queries. It is by the head's size, except in the model of 27B parameters,
/// which llama.cpp knows by its depth.
void describeEarlyGemmaGguf(GgufConfig& config, int64_t layersOf27B, double usualLogitCap) {
    config.writeLlamaLike();
    config.hasShiftedNorms = true;
    config["query_pre_attn_scalar"] =
        config.layers == layersOf27B ? config.hidden / config.heads : config.headSize;
    writeGemmaLogitCap(config, usualLogitCap);
}

void describeGemma2Gguf(GgufConfig& config) {
    describeEarlyGemmaGguf(config, 46, 30);
    config.writeWindowsByLayer(4096, 2);
    config["attn_logit_softcapping"] = config.keys.positiveOr("attn_logit_softcapping", 50);
    config.keys.requireOnly("rope.freq_base_swa", config["rope_parameters"]["rope_theta"]);
}

/// `global` is for the layers without a window.
void writeGemmaRopes(GgufConfig& config, const Json& global) {
    const Json local = {{"rope_type", "default"},
                        {"rope_theta", config.keys.positiveOr("rope.freq_base_swa", 10000)}};
    config["rope_parameters"] = {{"full_attention", global}, {"sliding_attention", local}};
}

void describeGemma3Gguf(GgufConfig& config) {
    describeEarlyGemmaGguf(config, 62, 0);
    config["model_type"] = "gemma3_text";
    config.writeWindowsByLayer(0, 6);
    // It would apply to the layers with a window too.
    config.keys.requireOnly("rope.scaling.attn_factor", 1);
    writeGemmaRopes(config, Json(config["rope_parameters"]));
}

/// The layers with a window have heads of their own size and number. The tensors' shapes are checked later,
/// so one layer of each kind speaks for the rest.
void writeGemma4Attention(GgufConfig& config) {
    GgufKeys& keys = config.keys;
    config.writeWindowsByLayer(0, 6);
    const Json types = config["layer_types"];
    if (types.back() != "full_attention")
        keys.whole("gemma4.attention.sliding_window_pattern").expectBuiltIn("a last layer without a window");
    const int64_t localSize = keys.size("attention.key_length_swa");
    keys.requireOnly("attention.value_length", config.headSize);
    keys.requireOnly("attention.value_length_swa", localSize);
    keys.requireOnly("rope.dimension_count_swa", localSize);
    config["head_dim"] = localSize;
    config["global_head_dim"] = config.headSize;

    const std::vector<int64_t> keyHeads = config.requiredByLayer("attention.head_count_kv");
    const int64_t sharing = keys["attention.shared_kv_layers"].integerOr(0, 0, config.layers - 1);
    config["num_kv_shared_layers"] = sharing;
    config["num_key_value_heads"] = keyHeads.back();
    config["num_global_key_value_heads"] = keyHeads.back();
    config["attention_k_eq_v"] = false;
    for (int64_t layer = 0; layer < config.layers; ++layer) {
        const auto index = static_cast<size_t>(layer);
        const bool slides = types[index] != "full_attention";
        const bool shares = layer >= config.layers - sharing;
        const int64_t size = slides ? localSize : config.headSize;
        if (slides) config["num_key_value_heads"] = keyHeads[index];
        if (!slides && !shares && !config.has(layer, "attn_v.weight") &&
            !config.has(layer, "attn_qkv.weight"))
            config["attention_k_eq_v"] = true;
        if (shares) config.leaveOut(layer, {"attn_k", "attn_v", "attn_k_norm"});
        config.shareRows(layer, "attn_qkv",
                         {config.heads * size, keyHeads[index] * size, keyHeads[index] * size});
    }
    writeGemmaRopes(config, proportionalGgufRope(keys, config.tensors, config.headSize));
    config.takesRopeFactors = true;
}

void describeGemma4Gguf(GgufConfig& config) {
    GgufKeys& keys = config.keys;
    config["model_type"] = "gemma4_text";
    config["rms_norm_eps"] = config.epsilon("attention.layer_norm_rms_epsilon");
    writeGemmaLogitCap(config, 0);
    writeGemma4Attention(config);
    const std::vector<int64_t> widths = config.requiredByLayer("feed_forward_length");
    config["intermediate_size"] = widths.front();
    config["use_double_wide_mlp"] = widths.back() != widths.front();
    config["hidden_size_per_layer_input"] = keys["embedding_length_per_layer_input"].integerOr(0);
    config["vocab_size_per_layer_input"] = Json(config["vocab_size"]);
    const bool hasExperts = config.has(0, "ffn_gate_inp.weight");
    config["enable_moe_block"] = hasExperts;
    if (!hasExperts) return;
    config.writeExperts("num_experts", "top_k_experts");
    config["moe_intermediate_size"] = keys.size("expert_feed_forward_length");
}

}  // namespace

std::vector<GgufArchitecture> gemmaGgufs() {
    using namespace gguf_names;
    const GgufNaming gemma{"model.layers", outer(),
                           joined({attention(),
                                   mlp("mlp"),
                                   {{"post_attention_norm", "post_attention_layernorm"},
                                    {"ffn_norm", "pre_feedforward_layernorm"},
                                    {"post_ffw_norm", "post_feedforward_layernorm"}}})};
    const GgufNaming gemma4{"model.layers",
                            joined({outer(),
                                    {{"per_layer_token_embd", "model.embed_tokens_per_layer"},
                                     {"per_layer_model_proj", "model.per_layer_model_projection"},
                                     {"per_layer_proj_norm", "model.per_layer_projection_norm"}}}),
                            joined({gemma.inner,
                                    experts("experts"),
                                    {{"ffn_gate_inp", "router.proj"},
                                     {"pre_ffw_norm_2", "pre_feedforward_layernorm_2"},
                                     {"post_ffw_norm_1", "post_feedforward_layernorm_1"},
                                     {"post_ffw_norm_2", "post_feedforward_layernorm_2"},
                                     {"inp_gate", "per_layer_input_gate"},
                                     {"proj", "per_layer_projection"},
                                     {"post_norm", "post_per_layer_input_norm"}}}),
                            {{"layer_output_scale.weight", "layer_scalar"},
                             {"ffn_gate_inp.scale", "router.scale"},
                             {"ffn_down_exps.scale", "router.per_expert_scale"}}};
    return {{"gemma2", "Gemma2ForCausalLM", gemma, &describeGemma2Gguf},
            {"gemma3", "Gemma3ForCausalLM", gemma, &describeGemma3Gguf},
            {"gemma4", "Gemma4ForCausalLM", gemma4, &describeGemma4Gguf}};
}

}  // namespace layerlane
