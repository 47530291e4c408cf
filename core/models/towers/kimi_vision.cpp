// Kimi K2.5's tower and projector.

#include "core/models/parts/config_limits.h"
#include "core/models/towers/sketch.h"
#include "core/models/towers/towers.h"

namespace layerlane {
namespace {

int64_t kimiTowerWidth(const JsonView& config) {
    return config["vision_config"]["hidden_size"].integerOr(1152, 1, tower_limit::hidden);
}

}  // namespace

void addKimiTower(Composite& parent, const JsonView& config, const std::string& family) {
    using enum Sketch::Bias;
    const JsonView vision = config["vision_config"];
    const int64_t hidden = kimiTowerWidth(config);
    const int64_t inner = vision["intermediate_size"].integerOr(4304, 1, tower_limit::inner);
    const int64_t patch = vision["patch_size"].integerOr(14, 1, tower_limit::patch);
    const auto side = [&](const char* key) { return vision[key].integerOr(64, 1, config_limit::imageSide); };

    Sketch& tower = Sketch::addTower(parent, "vision_tower", family + "VisionModel");
    tower.part("patch_embed", family + "VisionPatchEmbed")
        .convolution("proj", {hidden, 3, patch, patch}, Yes)
        .part("pos_emb", family + "VisionPositionEmbeddings")
        .parameter("position_embeddings", {side("pos_emb_height"), side("pos_emb_width"), hidden});
    tower.leaf("rotary_emb", family + "VisionRotaryEmbedding");
    const int64_t layers = vision["num_hidden_layers"].integerOr(27, 0, tower_limit::layers);
    tower.list("layers", layers, family + "VisionEncoderLayer", [&](Sketch& layer) {
        layer.layerNorms({"norm1", "norm2"}, hidden)
            .part("attn", family + "VisionAttention")
            .linears({"proj", "q_proj", "k_proj", "v_proj"}, hidden, hidden, Yes);
        layer.part("mlp", family + "VisionMLP")
            .linears({"fc1"}, hidden, inner, Yes)
            .activation("act", vision["hidden_act"], "gelu_pytorch_tanh")
            .linears({"fc2"}, inner, hidden, Yes);
    });
    tower.layerNorms({"final_layernorm"}, hidden);
}

void addKimiProjector(Composite& parent, const JsonView& config, const std::string& family) {
    const JsonView kernel = config["vision_config"]["merge_kernel_size"];
    const std::vector<int64_t> sides =
        kernel ? kernel.integers(1, tower_limit::merge) : std::vector<int64_t>{2, 2};
    if (sides.size() != 2) kernel.expect("two numbers");
    const int64_t merged = kimiTowerWidth(config) * sides[0] * sides[1];
    const int64_t text = config["text_config"]["hidden_size"].integerOr(7168, 1, config_limit::hidden);
    Sketch::addTower(parent, "mm_projector", family + "MultimodalProjection")
        .layerNorms({"pre_norm"}, config["projection_hidden_size"].integerOr(1152, 1, tower_limit::hidden))
        .linears({"in_proj"}, merged, merged, Sketch::Bias::Yes)
        .leaf("act", "GELU")
        .linears({"out_proj"}, merged, text, Sketch::Bias::Yes);
}

}  // namespace layerlane
