#include "core/plan/model/llama_cpp_layers.h"

#include <algorithm>

#include "core/base/module_path.h"
#include "core/checkpoint/gguf/gguf_names.h"

namespace layerlane {
namespace {

/// The language model's list is the largest. Gives the root if there is none.
ModuleId largestListOf(const Outline& outline) {
    ModuleId list = rootModule;
    for (const ModuleId layer : outline.layers()) {
        const ModuleId parent = outline[layer].parent;
        if (outline[parent].role == ModuleRole::List &&
            (list == rootModule || outline[parent].bytes > outline[list].bytes))
            list = parent;
    }
    return outline.naming() == Naming::Gguf && outline[list].path != "blk" ? rootModule : list;
}

LlamaCppLayers::Block llamaCppBlock(const Outline& outline, ModuleId id) {
    LlamaCppLayers::Block block{id, id};
    for (ModuleId part = id; part < outline[id].end;) {
        const OutlineModule& module = outline[part];
        if (!module.isDormant) block.parts.push_back(part);
        part = module.isDormant || module.demands.holdsExperts ? module.end : part + 1;
    }
    const auto keeper = std::ranges::find_if(block.parts, [&](ModuleId part) {
        return outline[part].demands.cacheBytesPerToken + outline[part].demands.stateBytes > 0;
    });
    if (keeper != block.parts.end()) block.attention = *keeper;
    return block;
}

}  // namespace

LlamaCppLayers::LlamaCppLayers(const Outline& outline) {
    const ModuleId list = largestListOf(outline);
    for (const ModuleId layer : outline.layers()) {
        if (list != rootModule && outline[layer].parent == list &&
            parseInteger(lastSegment(outline[layer].path))) {
            blocks.push_back(llamaCppBlock(outline, layer));
            continue;
        }
        std::ranges::copy_if(outline.subtree(layer), std::back_inserter(others),
                             [&](ModuleId id) { return outline[id].needsPlace(); });
    }
}

std::optional<std::string_view> ggufNameInBlock(const Outline& outline, ModuleId block, ModuleId id) {
    if (id == block) return std::nullopt;
    const std::string_view path = std::string_view(outline[id].path).substr(outline[block].path.size() + 1);
    if (outline.naming() == Naming::Gguf) return path;
    if (const GgufNaming* naming = ggufNamingOfClass(outline[rootModule].className)) {
        const auto own = std::ranges::find(naming->inner, path, &GgufName::module);
        if (own != naming->inner.end()) return own->gguf;
    }
    // Where a block norms its MLP's input under another name, this one follows attention.
    if (path == "post_attention_layernorm" &&
        outline.find(joinPath(outline[block].path, "pre_feedforward_layernorm")))
        return "post_attention_norm";
    return ggufNameOf(path);
}

std::string_view ggufPatternOfExperts(std::string_view projection) {
    if (projection == "down_proj" || projection == "w2") return "ffn_down_exps";
    // Some files join the gate and the up projection.
    return projection == "up_proj" || projection == "w3" ? "ffn_(up|gate_up)_exps" : "ffn_gate_exps";
}

std::optional<std::string> literalPattern(std::string_view name) {
    if (lowered(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") != std::string::npos)
        return std::nullopt;
    return join(split(name, '.'), R"(\.)");
}

std::string oneOf(const std::vector<std::string>& patterns) {
    return patterns.size() == 1 ? patterns.front() : concat("(", join(patterns, "|"), ")");
}

}  // namespace layerlane
