// Llama, and the families that differ little from it.

#include "core/checkpoint/gguf/gguf_config.h"
#include "core/checkpoint/gguf/gguf_rope.h"

namespace layerlane {
namespace {

void describeLlamaGguf(GgufConfig& config) {
    config.writeLlamaLike();
    config.takesRopeFactors = true;
    config["mlp_bias"] = config.has(0, "ffn_down.bias");
    if (config.writeWindow(0)) config["model_type"] = "mistral";
    if (config.keys["expert_count"].integerOr(0) == 0) return;
    config["model_type"] = "mixtral";
    config.writeExperts("num_local_experts");
}

/// Mistral Small 3 is a Mistral, and Ministral 3 also scales its queries by their position.
void describeMistral3Gguf(GgufConfig& config) {
    config.writeLlamaLike();
    config.takesRopeFactors = true;
    config.writeWindow(0);
    GgufKeys& keys = config.keys;
    const double growth = keys.positiveOr("attention.temperature_scale", 0);
    config["model_type"] = growth > 0 ? "ministral3" : "mistral";
    Json& rope = config["rope_parameters"];
    weighGgufYarn(keys, rope, 1, keys.positiveOr("rope.scaling.yarn_log_multiplier", 0));
    if (growth == 0) return;
    if (rope["rope_type"] != "yarn") keys["attention.temperature_scale"].expectBuiltIn("that only with yarn");
    rope["llama_4_scaling_beta"] = growth;
}

/// Unless the file says otherwise, each fourth layer has no rotary embeddings.
void writeGgufRopePattern(GgufConfig& config) {
    const std::vector<int64_t> turns = config.byLayer("attention.rope_pattern");
    for (int64_t layer = 0; layer < config.layers; ++layer) {
        const bool hasRope = turns.empty() ? (layer + 1) % 4 != 0 : turns[static_cast<size_t>(layer)] != 0;
        config["no_rope_layers"].push_back(hasRope ? 1 : 0);
    }
}

void describeSmolLm3Gguf(GgufConfig& config) {
    config.writeLlamaLike();
    config["mlp_bias"] = config.has(0, "ffn_down.bias");
    writeGgufRopePattern(config);
}

/// No key holds the size of its chunks or how its queries grow, so those are the published models'.
void describeLlama4Gguf(GgufConfig& config) {
    config.writeLlamaLike();
    config.takesRopeFactors = true;
    config["model_type"] = "llama4_text";
    config.writeExperts("num_local_experts");
    config["intermediate_size_mlp"] = config.keys.size("feed_forward_length");
    config["intermediate_size"] = config.keys.size("expert_feed_forward_length");
    config["interleave_moe_layer_step"] = config.keys.size("interleave_moe_layer_step");
    // llama.cpp knows Maverick by its experts.
    config["use_qk_norm"] = config.experts != 128;
    if (const JsonView window = config.keys["attention.sliding_window"])
        window.expectBuiltIn("only attention in chunks");
    writeGgufRopePattern(config);
}

void describeQwenGguf(GgufConfig& config) {
    config.writeLlamaLike();
}

void describeQwen3MoeGguf(GgufConfig& config) {
    config.writeLlamaLike();
    config["model_type"] = "qwen3_moe";
    config.writeExperts("num_local_experts");
    GgufKeys& keys = config.keys;
    config["moe_intermediate_size"] = keys.sizeOr(
        "expert_feed_forward_length", keys.size("feed_forward_length") / keys.size("expert_used_count"));
    config["norm_topk_prob"] = true;
}

/// Text has the same position along every axis, and nothing is added to it between layers.
void describeQwen3VlGguf(GgufConfig& config) {
    config.keys.ignore({"rope.dimension_sections", "n_deepstack_layers"});
    config["model_type"] = "qwen3";
    (config.keys.architecture() == "qwen3vl" ? describeQwenGguf : describeQwen3MoeGguf)(config);
}

void describePhi3Gguf(GgufConfig& config) {
    config.writeAttention();
    config["intermediate_size"] = config.keys.size("feed_forward_length");
    config["rope_parameters"] = ggufRope(config.keys, config.tensors, config.headSize);
    config.takesRopeFactors = true;
    config.writeWindow(0);
}

void describeMiniMaxGguf(GgufConfig& config) {
    config.writeAttention();
    config.writePartialRope();
    config["model_type"] = "minimax_m2";
    config["intermediate_size"] = config.keys.size("feed_forward_length");
    config.keys.requireOnly("expert_feed_forward_length", config["intermediate_size"]);
    config.writeExperts("num_local_experts");
    config.requireSigmoidRouter();
}

}  // namespace

std::vector<GgufArchitecture> llamaGgufs() {
    using namespace gguf_names;
    const GgufNames norm{{"ffn_norm", "post_attention_layernorm"}};
    const GgufNaming llama{
        "model.layers", outer(),
        joined({attention(), norm, mlp("mlp"), {{"ffn_gate_inp", "mlp.gate"}}, experts("mlp.experts")})};
    const GgufNaming llama4{"model.layers", outer(),
                            joined({attention(),
                                    norm,
                                    mlp("feed_forward"),
                                    {{"ffn_gate_inp", "feed_forward.router"}},
                                    experts("feed_forward.experts"),
                                    mlp("feed_forward.shared_expert", "_shexp")})};
    const GgufNaming phi{"model.layers",
                         outer(),
                         {{"attn_norm", "input_layernorm"},
                          {"attn_qkv", "self_attn.qkv_proj"},
                          {"attn_output", "self_attn.o_proj"},
                          {"ffn_norm", "post_attention_layernorm"},
                          {"ffn_up", "mlp.gate_up_proj"},
                          {"ffn_down", "mlp.down_proj"}}};
    GgufNaming miniMax = llama;
    miniMax.loose = {{"exp_probs_b.bias", "mlp.e_score_correction_bias"}};
    return {{"llama", "LlamaForCausalLM MistralForCausalLM MixtralForCausalLM", llama, &describeLlamaGguf},
            {"llama4", "Llama4ForCausalLM", llama4, &describeLlama4Gguf},
            {"mistral3", "Ministral3ForCausalLM", llama, &describeMistral3Gguf},
            {"smollm3", "SmolLM3ForCausalLM", llama, &describeSmolLm3Gguf},
            {"qwen2", "Qwen2ForCausalLM", llama, &describeQwenGguf},
            {"qwen3", "Qwen3ForCausalLM", llama, &describeQwenGguf},
            {"qwen3moe", "Qwen3MoeForCausalLM", llama, &describeQwen3MoeGguf},
            {"qwen3vl", "Qwen3ForCausalLM", llama, &describeQwen3VlGguf},
            {"qwen3vlmoe", "Qwen3MoeForCausalLM", llama, &describeQwen3VlGguf},
            {"phi3", "Phi3ForCausalLM", phi, &describePhi3Gguf},
            {"minimax-m2", "MiniMaxM2ForCausalLM", miniMax, &describeMiniMaxGguf}};
}

}  // namespace layerlane
