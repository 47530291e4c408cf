// The tower of Qwen3-VL, and of Qwen3.5 and later.

#include "core/base/strings.h"
#include "core/models/parts/config_limits.h"
#include "core/models/towers/sketch.h"
#include "core/models/towers/towers.h"

namespace layerlane {
namespace {

/// `deepMergers` is nothing for a tower that has no list of them.
void addQwenVision(Composite& parent, const JsonView& vision, const std::string& family,
                   std::optional<int64_t> deepMergers) {
    using enum Sketch::Bias;
    const int64_t hidden = vision["hidden_size"].integerOr(1152, 1, tower_limit::hidden);
    const int64_t inner = vision["intermediate_size"].integerOr(4304, 1, tower_limit::inner);
    const int64_t channels = vision["in_channels"].integerOr(3, 1, config_limit::channels);
    const int64_t patch = vision["patch_size"].integerOr(16, 1, tower_limit::patch);
    const int64_t frames = vision["temporal_patch_size"].integerOr(2, 1, tower_limit::merge);
    const int64_t merge = vision["spatial_merge_size"].integerOr(2, 1, tower_limit::merge);
    const int64_t merged = hidden * merge * merge;
    const int64_t output = vision["out_hidden_size"].integerOr(3584, 1, config_limit::hidden);
    const auto fillMerger = [&](Sketch& merger, int64_t normed) {
        merger.layerNorms({"norm"}, normed)
            .linears({"linear_fc1"}, merged, merged, Yes)
            .leaf("act_fn", "GELU")
            .linears({"linear_fc2"}, merged, output, Yes);
    };

    Sketch& tower = Sketch::addTower(parent, "visual", family + "VisionModel");
    tower.part("patch_embed", family + "VisionPatchEmbed")
        .convolution("proj", {hidden, channels, frames, patch, patch}, Yes);
    tower
        .embedding("pos_embed", vision["num_position_embeddings"].integerOr(2304, 1, config_limit::inner),
                   hidden)
        .leaf("rotary_emb", family + "VisionRotaryEmbedding");
    const int64_t layers = vision["depth"].integerOr(27, 0, tower_limit::layers);
    tower.list("blocks", layers, family + "VisionBlock", [&](Sketch& block) {
        block.layerNorms({"norm1", "norm2"}, hidden)
            .part("attn", family + "VisionAttention")
            .linears({"qkv"}, hidden, 3 * hidden, Yes)
            .linears({"proj"}, hidden, hidden, Yes);
        block.part("mlp", family + "VisionMLP")
            .linears({"linear_fc1"}, hidden, inner, Yes)
            .linears({"linear_fc2"}, inner, hidden, Yes)
            .activation("act_fn", vision["hidden_act"], "gelu_pytorch_tanh");
    });
    fillMerger(tower.part("merger", family + "VisionPatchMerger"), hidden);
    if (!deepMergers) return;
    tower.list("deepstack_merger_list", *deepMergers, family + "VisionPatchMerger",
               [&](Sketch& merger) { fillMerger(merger, merged); });
}

}  // namespace

void addQwen3VlTower(Composite& parent, const JsonView& config, const std::string& family) {
    const JsonView layers = config["vision_config"]["deepstack_visual_indexes"];
    const int64_t count = layers ? std::ssize(layers.integers()) : 3;
    if (count > tower_limit::layers)
        layers.expect(concat("a list of at most ", tower_limit::layers, " layers"));
    addQwenVision(parent, config["vision_config"], family, count);
}

void addQwenTower(Composite& parent, const JsonView& config, const std::string& family) {
    addQwenVision(parent, config["vision_config"], family, std::nullopt);
}

}  // namespace layerlane
