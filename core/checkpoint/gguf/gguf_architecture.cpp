#include "core/checkpoint/gguf/gguf_architecture.h"

#include <algorithm>

#include "core/base/module_path.h"

namespace layerlane {

const std::vector<GgufArchitecture>& ggufArchitectures() {
    static const std::vector<GgufArchitecture> all = [] {
        std::vector<GgufArchitecture> list;
        for (const auto group :
             {&llamaGgufs, &gemmaGgufs, &gptGgufs, &deltaNetGgufs, &deepSeekGgufs, &nemotronGgufs})
            std::ranges::move(group(), std::back_inserter(list));
        return list;
    }();
    return all;
}

const GgufArchitecture* ggufArchitectureNamed(std::string_view name) {
    const auto found = std::ranges::find(ggufArchitectures(), name, &GgufArchitecture::name);
    return found != ggufArchitectures().end() ? &*found : nullptr;
}

GgufNames gguf_names::outer() {
    return {{"token_embd", "model.embed_tokens"}, {"output_norm", "model.norm"}, {"output", "lm_head"}};
}

GgufNames gguf_names::attention() {
    return {{"attn_norm", "input_layernorm"},    {"attn_q", "self_attn.q_proj"},
            {"attn_k", "self_attn.k_proj"},      {"attn_v", "self_attn.v_proj"},
            {"attn_qkv", "self_attn.q_proj"},    {"attn_qkv", "self_attn.k_proj"},
            {"attn_qkv", "self_attn.v_proj"},    {"attn_q_norm", "self_attn.q_norm"},
            {"attn_k_norm", "self_attn.k_norm"}, {"attn_output", "self_attn.o_proj"}};
}

GgufNames gguf_names::mlp(const std::string& path, const std::string& suffix) {
    return {{"ffn_gate" + suffix, path + ".gate_proj"},
            {"ffn_up" + suffix, path + ".up_proj"},
            {"ffn_down" + suffix, path + ".down_proj"}};
}

GgufNames gguf_names::experts(const std::string& path) {
    const std::string each = joinPath(path, anyExpert);
    return joined({mlp(each, "_exps"),
                   {{"ffn_gate_up_exps", each + ".gate_proj"}, {"ffn_gate_up_exps", each + ".up_proj"}}});
}

GgufNames gguf_names::joined(std::initializer_list<GgufNames> lists) {
    GgufNames all;
    for (const GgufNames& list : lists) all.insert(all.end(), list.begin(), list.end());
    return all;
}

}  // namespace layerlane
