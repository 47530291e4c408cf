#include "core/checkpoint/gguf/gguf_names.h"

#include <algorithm>
#include <array>

#include "core/base/module_path.h"

namespace layerlane {
namespace {

constexpr auto llamaOuterNames = std::to_array<GgufName>(
    {{"token_embd", "model.embed_tokens"}, {"output_norm", "model.norm"}, {"output", "lm_head"}});

/// The first entry for a module is the name that llama.cpp's converter writes.
constexpr auto llamaInnerNames = std::to_array<GgufName>({
    {"attn_norm", "input_layernorm"},
    {"attn_q", "self_attn.q_proj"},
    {"attn_k", "self_attn.k_proj"},
    {"attn_v", "self_attn.v_proj"},
    {"attn_qkv", "self_attn.q_proj"},
    {"attn_qkv", "self_attn.k_proj"},
    {"attn_qkv", "self_attn.v_proj"},
    {"attn_q_norm", "self_attn.q_norm"},
    {"attn_k_norm", "self_attn.k_norm"},
    {"attn_output", "self_attn.o_proj"},
    {"ffn_norm", "post_attention_layernorm"},
    {"ffn_gate", "mlp.gate_proj"},
    {"ffn_up", "mlp.up_proj"},
    {"ffn_down", "mlp.down_proj"},
    {"ffn_gate_inp", "mlp.gate"},
    {"ffn_gate_exps", "mlp.experts.*.gate_proj"},
    {"ffn_up_exps", "mlp.experts.*.up_proj"},
    {"ffn_down_exps", "mlp.experts.*.down_proj"},
    {"ffn_gate_up_exps", "mlp.experts.*.gate_proj"},
    {"ffn_gate_up_exps", "mlp.experts.*.up_proj"},
});

constexpr auto gemmaInnerNames = std::to_array<GgufName>({
    {"attn_norm", "input_layernorm"},
    {"attn_q", "self_attn.q_proj"},
    {"attn_k", "self_attn.k_proj"},
    {"attn_v", "self_attn.v_proj"},
    {"attn_qkv", "self_attn.q_proj"},
    {"attn_qkv", "self_attn.k_proj"},
    {"attn_qkv", "self_attn.v_proj"},
    {"attn_q_norm", "self_attn.q_norm"},
    {"attn_k_norm", "self_attn.k_norm"},
    {"attn_output", "self_attn.o_proj"},
    {"post_attention_norm", "post_attention_layernorm"},
    {"ffn_norm", "pre_feedforward_layernorm"},
    {"ffn_gate", "mlp.gate_proj"},
    {"ffn_up", "mlp.up_proj"},
    {"ffn_down", "mlp.down_proj"},
    {"post_ffw_norm", "post_feedforward_layernorm"},
});

constexpr auto phiInnerNames = std::to_array<GgufName>({
    {"attn_norm", "input_layernorm"},
    {"attn_qkv", "self_attn.qkv_proj"},
    {"attn_output", "self_attn.o_proj"},
    {"ffn_norm", "post_attention_layernorm"},
    {"ffn_up", "mlp.gate_up_proj"},
    {"ffn_down", "mlp.down_proj"},
});

constexpr auto gpt2OuterNames = std::to_array<GgufName>({
    {"token_embd", "transformer.wte"},
    {"position_embd", "transformer.wpe"},
    {"output_norm", "transformer.ln_f"},
    {"output", "lm_head"},
});

constexpr auto gpt2InnerNames = std::to_array<GgufName>({
    {"attn_norm", "ln_1"},
    {"attn_qkv", "attn.c_attn"},
    {"attn_output", "attn.c_proj"},
    {"ffn_norm", "ln_2"},
    {"ffn_up", "mlp.c_fc"},
    {"ffn_down", "mlp.c_proj"},
});

constexpr auto neoXOuterNames = std::to_array<GgufName>({{"token_embd", "gpt_neox.embed_in"},
                                                         {"output_norm", "gpt_neox.final_layer_norm"},
                                                         {"output", "lm_head"}});

constexpr auto neoXInnerNames = std::to_array<GgufName>({
    {"attn_norm", "input_layernorm"},
    {"attn_qkv", "attention.query_key_value"},
    {"attn_output", "attention.dense"},
    {"ffn_norm", "post_attention_layernorm"},
    {"ffn_up", "mlp.dense_h_to_4h"},
    {"ffn_down", "mlp.dense_4h_to_h"},
});

constexpr GgufNaming llamaNaming{"model.layers", llamaOuterNames, llamaInnerNames};
constexpr GgufNaming gemmaNaming{"model.layers", llamaOuterNames, gemmaInnerNames};

struct GgufArchitecture {
    std::string_view name;
    /// The classes that it stands for, with a space between two.
    std::string_view classes;
    GgufNaming naming;
};

constexpr auto ggufArchitectures = std::to_array<GgufArchitecture>({
    {"llama", "LlamaForCausalLM MistralForCausalLM MixtralForCausalLM", llamaNaming},
    {"qwen2", "Qwen2ForCausalLM", llamaNaming},
    {"qwen3", "Qwen3ForCausalLM", llamaNaming},
    {"qwen3moe", "Qwen3MoeForCausalLM", llamaNaming},
    {"gemma2", "Gemma2ForCausalLM", gemmaNaming},
    {"gemma3", "Gemma3ForCausalLM", gemmaNaming},
    {"phi3", "Phi3ForCausalLM", {"model.layers", llamaOuterNames, phiInnerNames}},
    {"gpt2", "GPT2LMHeadModel", {"transformer.h", gpt2OuterNames, gpt2InnerNames}},
    {"gptneox", "GPTNeoXForCausalLM", {"gpt_neox.layers", neoXOuterNames, neoXInnerNames}},
});

/// A number as a module's name has it, so that one module has one name.
std::optional<int64_t> moduleNumber(const std::string& text) {
    const auto number = parseInteger(text);
    return number && *number >= 0 && concat(*number) == text ? number : std::nullopt;
}

std::vector<std::string> modulesNamed(std::span<const GgufName> names, std::string_view name,
                                      std::string_view parent) {
    std::vector<std::string> paths;
    for (const GgufName& entry : names) {
        if (entry.gguf == name) paths.push_back(joinPath(parent, entry.module));
    }
    return paths;
}

}  // namespace

std::vector<std::string> GgufNaming::modulesOf(std::string_view name) const {
    const std::vector<std::string> parts = split(name, '.');
    if (parts[0] != "blk") return modulesNamed(outer, name, "");
    if (parts.size() == 1) return {std::string(blocks)};
    if (parts.size() > 4 || !moduleNumber(parts[1])) return {};
    const std::string block = joinPath(blocks, parts[1]);
    if (parts.size() == 2) return {block};
    if (parts.size() == 3) return modulesNamed(inner, parts[2], block);
    // The first GGUFs of Mixtral have a tensor for each expert, as in "blk.3.ffn_up.7".
    const auto expert = moduleNumber(parts[3]);
    if (!expert) return {};
    std::vector<std::string> paths = modulesNamed(inner, parts[2] + "_exps", block);
    for (std::string& path : paths) path = pathOfExpert(std::move(path), *expert);
    return paths;
}

std::string pathOfExpert(std::string path, int64_t expert) {
    if (const size_t at = path.find(anyExpert); at != std::string::npos)
        path.replace(at, anyExpert.size(), concat(expert));
    return path;
}

const GgufNaming* ggufNamingOf(std::string_view architecture) {
    const auto found = std::ranges::find(ggufArchitectures, architecture, &GgufArchitecture::name);
    return found != ggufArchitectures.end() ? &found->naming : nullptr;
}

std::string builtInGgufArchitectures() {
    std::vector<std::string> names;
    names.reserve(ggufArchitectures.size());
    for (const GgufArchitecture& architecture : ggufArchitectures) names.emplace_back(architecture.name);
    return join(names, ", ");
}

const GgufNaming* ggufNamingOfClass(std::string_view className) {
    for (const GgufArchitecture& architecture : ggufArchitectures) {
        if (std::ranges::count(split(architecture.classes, ' '), className) > 0) return &architecture.naming;
    }
    return nullptr;
}

std::optional<std::string_view> ggufNameOf(std::string_view module) {
    for (const GgufArchitecture& architecture : ggufArchitectures) {
        for (const GgufName& entry : architecture.naming.inner) {
            if (entry.module == module) return entry.gguf;
        }
        for (const GgufName& entry : architecture.naming.outer) {
            if (lastSegment(entry.module) == module) return entry.gguf;
        }
    }
    return std::nullopt;
}

bool isRopeFactorsName(std::string_view name) {
    if (name.ends_with(".weight")) name = parentPath(name);
    return name == "rope_freqs" || name == "rope_factors_long" || name == "rope_factors_short";
}

}  // namespace layerlane
