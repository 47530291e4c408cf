#include "core/models/families/deepseek_like.h"

#include <cmath>

#include "core/models/parts/config_limits.h"

namespace layerlane {

DeepseekLike::DeepseekLike(JsonView source, ModelOptions wanted, std::string name, const Defaults& defaults,
                           const MixtureDefaults& mixtureDefaults)
    : LlamaLike(std::move(source), std::move(wanted), std::move(name), defaults),
      mixture{mlp, readGroupedRouterRules(config, mixtureDefaults.router, layers())} {
    mixture.expert.inner =
        config["moe_intermediate_size"].integerOr(mixtureDefaults.inner, 1, config_limit::inner);
    sharedInner = mixture.expert.inner *
                  config["n_shared_experts"].integerOr(1, 1, config_limit::inner / mixture.expert.inner);
    const int64_t dense = mixtureDefaults.readsDenseCount
                              ? config["first_k_dense_replace"].integerOr(mixtureDefaults.denseLayers)
                              : mixtureDefaults.denseLayers;
    for (int64_t layer = 0; layer < layers(); ++layer) isSparse.push_back(layer >= dense ? 1 : 0);
    if (mixtureDefaults.readsLayerTypes)
        isSparse =
            readKinds("mlp_layer_types", {"dense", "sparse"}, [&](int64_t layer) { return layer >= dense; });
    ignoreDraftLayers();
}

LatentShape DeepseekLike::readLatent(const LatentShape& usual) {
    const auto size = [&](const char* key, int64_t fallback) {
        return config[key].integerOr(fallback, 1, config_limit::headSize);
    };
    const JsonView queryRank = config["q_lora_rank"];
    LatentShape shape{
        .hidden = attention.hidden,
        .heads = attention.heads,
        .queryRank = queryRank.integerOr(queryRank.exists() ? 0 : usual.queryRank, 1, config_limit::hidden),
        .latent = size("kv_lora_rank", usual.latent),
        .plainSize = size("qk_nope_head_dim", usual.plainSize),
        .turnedSize = size("qk_rope_head_dim", usual.turnedSize),
        .valueSize = size("v_head_dim", usual.valueSize),
        .bias = config["attention_bias"].flagOr(false),
        .hasGgufLayout = options.hasGgufLayout};
    if (shape.turnedSize % 2 != 0) config["qk_rope_head_dim"].expect("an even number");
    ropeDefaults.headSize = shape.turnedSize;
    ropes = {RopeConfig::read(config, ropeDefaults)};

    const JsonView scaling =
        config[config["rope_scaling"].json().empty() ? "rope_parameters" : "rope_scaling"];
    const double gain =
        1 + 0.1 * scaling["mscale_all_dim"].numberOr(0) * std::log(std::max(ropes.front().factor, 1.0));
    shape.scale = gain * gain / std::sqrt(static_cast<double>(shape.plainSize + shape.turnedSize));
    return shape;
}

std::vector<size_t> DeepseekLike::readSharedChoices() const {
    const JsonView pattern = config["index_topk_pattern"];
    const std::string letters = pattern.json().is_string() && !config["indexer_types"] ? pattern.text() : "";
    if (!letters.empty() &&
        (std::ssize(letters) < layers() || letters.find_first_not_of("FS") != std::string::npos))
        pattern.expect("an F or an S for each layer");
    const char* key =
        !config["indexer_types"] && pattern.json().is_array() ? "index_topk_pattern" : "indexer_types";
    return readKinds(key, {"full", "shared"}, [&](int64_t layer) {
        if (!letters.empty()) return letters[layer] == 'S';
        const int64_t every = std::max<int64_t>(config["index_topk_freq"].integerOr(1), 1);
        const int64_t offset = config["index_skip_topk_offset"].integerOr(2, 0, config_limit::layers);
        return std::max<int64_t>(layer - offset + 1, 0) % every != 0;
    });
}

LatentAttention& DeepseekLike::addLatentAttention(Composite& block, const LatentShape& shape) const {
    return block.addPart<LatentAttention>("self_attn", family + "Attention", shape).addChildren(family);
}

Module& DeepseekLike::addFeedForward(Composite& block, int64_t layer) const {
    if (isSparse[layer] == 0) return addMlp(block);
    auto& added = block.addPart<Mixture>("mlp", family + "MoE", attention.hidden, mixture);
    added.addExperts(family);
    added.addCorrectedRouter(family + "TopkRouter");
    added.useShared(addMlp(added, "shared_experts", sharedInner));
    return added;
}

}  // namespace layerlane
