#include "core/models/draft_head.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/models/wrappers.h"

namespace layerlane {
namespace {

/// These keep it under "mtp", and the others as one more of their layers.
constexpr std::array<std::string_view, 3> withHeadApart{"qwen3_next", "qwen3_5_text", "qwen3_5_moe_text"};
constexpr std::array<std::string_view, 3> withHeadAsLayer{"deepseek_v3", "glm4_moe", "glm4_moe_lite"};

}  // namespace

DraftHead::DraftHead(const JsonView& config, const ModelTraits& traits) {
    const std::string& family = traits.textType.empty() ? traits.modelType : traits.textType;
    const bool isApart = std::ranges::count(withHeadApart, family) > 0;
    if (!isApart && std::ranges::count(withHeadAsLayer, family) == 0)
        throw InputError(concat(
            "Layerlane knows no draft head for ", inQuotes(family),
            ". It runs those of Qwen3-Next, Qwen3.5, DeepSeek V3 and GLM-4. Name a smaller model instead."));
    if (traits.hasGgufLayout)
        throw InputError("A GGUF's draft head cannot be run. Name a smaller model instead.");

    config_ = traits.textType.empty() ? config.json() : wrappers().at(traits.modelType).textSettings(config);
    if (config["quantization_config"]) config_["quantization_config"] = config["quantization_config"].json();
    const std::string layer =
        concat("model.layers.", JsonView(config_, "")["num_hidden_layers"].integerOr(0));
    for (const char* key : {"architectures", "mlp_only_layers", "layer_types"}) config_.erase(key);
    config_.update({{"num_hidden_layers", 1}, {"tie_word_embeddings", false}});
    if (isApart) {
        config_["layer_types"] = Json::array({"full_attention"});
        starts_ = {{"mtp.pre_fc_norm_embedding", "model.enorm"},
                   {"mtp.pre_fc_norm_hidden", "model.hnorm"},
                   {"mtp.fc", "model.eh_proj"},
                   {"mtp.norm", "model.norm"},
                   {"mtp.layers.0", "model.layers.0"}};
        return;
    }
    config_.update({{"first_k_dense_replace", 0}, {"mlp_layer_types", Json::array({"sparse"})}});
    starts_ = {{layer + ".shared_head.norm", "model.norm"},
               {layer + ".shared_head", ""},
               {layer + ".embed_tokens", ""}};
    for (const char* part : {"enorm", "hnorm", "eh_proj"})
        starts_.emplace_back(joinPath(layer, part), joinPath("model", part));
    starts_.emplace_back(layer, "model.layers.0");
}

TensorIndex DraftHead::tensorsIn(const TensorIndex& checkpoint) const {
    TensorIndex own;
    for (const auto& entry : checkpoint) {
        const std::string& name = entry.first;
        const auto start =
            std::ranges::find_if(starts_, [&](const auto& pair) { return isWithin(name, pair.first); });
        if (start != starts_.end() && !start->second.empty())
            addTensor(own, start->second + name.substr(start->first.size()), entry.second);
    }
    return own;
}

}  // namespace layerlane
