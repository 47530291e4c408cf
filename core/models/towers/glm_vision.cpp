// GLM-5.3-Flash's tower.

#include "core/models/parts/config_limits.h"
#include "core/models/towers/sketch.h"
#include "core/models/towers/towers.h"

namespace layerlane {

void addGlmTower(Composite& parent, const JsonView& config, const std::string& family) {
    using enum Sketch::Bias;
    const JsonView vision = config["vision_config"];
    const int64_t hidden = vision["hidden_size"].integerOr(1024, 1, tower_limit::hidden);
    const int64_t inner = vision["intermediate_size"].integerOr(4096, 1, tower_limit::inner);
    const int64_t headSize = hidden / vision["num_heads"].integerOr(16, 1, config_limit::heads);
    const int64_t channels = vision["in_channels"].integerOr(3, 1, config_limit::channels);
    const int64_t patch = vision["patch_size"].integerOr(14, 1, tower_limit::patch);
    const int64_t frames = vision["temporal_patch_size"].integerOr(2, 1, tower_limit::merge);
    const int64_t merge = vision["spatial_merge_size"].integerOr(2, 1, tower_limit::merge);
    const int64_t output = vision["out_hidden_size"].integerOr(1536, 1, config_limit::hidden);
    const int64_t mergerInner =
        vision["projection_intermediate_size"].integerOr(10240, 1, tower_limit::inner);
    const Sketch::Bias bias = Sketch::biasIf(vision["attention_bias"].flagOr(true));
    const std::string norm = family + "RMSNorm";

    Sketch& tower = Sketch::addTower(parent, "visual", family + "VisionModel");
    tower.part("patch_embed", family + "VisionPatchEmbed")
        .convolution("proj", {hidden, channels, frames, patch, patch}, Yes);
    tower.leaf("rotary_emb", family + "VisionRotaryEmbedding");
    const int64_t layers = vision["depth"].integerOr(24, 0, tower_limit::layers);
    tower.list("blocks", layers, family + "VisionBlock", [&](Sketch& block) {
        block.norms({"norm1", "norm2"}, norm, hidden)
            .part("attn", family + "VisionAttention")
            .linears({"qkv"}, hidden, 3 * hidden, bias)
            .linears({"proj"}, hidden, hidden, bias)
            .norms({"q_norm", "k_norm"}, norm, headSize);
        block.part("mlp", family + "VisionMLP")
            .linears({"gate_proj", "up_proj"}, hidden, inner, bias)
            .linears({"down_proj"}, inner, hidden, bias)
            .activation("act_fn", vision["hidden_act"], "silu");
    });
    tower.part("merger", family + "VisionPatchMerger")
        .linears({"proj"}, output, output, No)
        .layerNorms({"post_projection_norm"}, output)
        .linears({"gate_proj", "up_proj"}, output, mergerInner, No)
        .linears({"down_proj"}, mergerInner, output, No)
        .leaf("act1", "GELU")
        .activation("act_fn", vision["hidden_act"], "silu");
    tower.convolution("downsample", {output, hidden, merge, merge}, Yes)
        .norms({"post_layernorm"}, norm, hidden);
}

}  // namespace layerlane
