// Llama 4's tower and projector.

#include "core/models/parts/config_limits.h"
#include "core/models/towers/sketch.h"
#include "core/models/towers/towers.h"

namespace layerlane {

void addLlama4Tower(Composite& parent, const JsonView& config, const std::string& family) {
    using enum Sketch::Bias;
    const JsonView vision = config["vision_config"];
    const int64_t hidden = vision["hidden_size"].integerOr(768, 1, tower_limit::hidden);
    const int64_t inner = vision["intermediate_size"].integerOr(5632, 1, tower_limit::inner);
    const int64_t heads = vision["num_attention_heads"].integerOr(16, 1, config_limit::heads);
    const int64_t queries = hidden / heads * heads;
    const int64_t channels = vision["num_channels"].integerOr(3, 1, config_limit::channels);
    const int64_t patch = vision["patch_size"].integerOr(14, 1, tower_limit::patch);
    const int64_t side = vision["image_size"].integerOr(448, 1, config_limit::imageSide) / patch;
    const auto width = [&](const char* key, int64_t usual) {
        return vision[key].integerOr(usual, 1, tower_limit::inner);
    };

    Sketch& tower = Sketch::addTower(parent, "vision_model", family + "VisionModel");
    tower.parameter("class_embedding", {hidden})
        .parameter("positional_embedding_vlm", {side * side + 1, hidden})
        .part("patch_embedding", family + "UnfoldConvolution")
        .leaf("unfold", "Unfold")
        .linears({"linear"}, channels * patch * patch, hidden, No);
    const int64_t layers = vision["num_hidden_layers"].integerOr(34, 0, tower_limit::layers);
    tower.leaf("rotary_emb", family + "VisionRotaryEmbedding")
        .layerNorms({"layernorm_pre", "layernorm_post"}, hidden)
        .part("model", family + "VisionEncoder")
        .list("layers", layers, family + "VisionEncoderLayer", [&](Sketch& layer) {
            layer.part("self_attn", family + "VisionAttention")
                .linears({"q_proj", "k_proj", "v_proj"}, hidden, queries, Yes)
                .linears({"o_proj"}, queries, hidden, Yes);
            layer.part("mlp", family + "VisionMLP")
                .leaf("activation_fn", "GELU")
                .linears({"fc1"}, hidden, inner, Yes)
                .linears({"fc2"}, inner, hidden, Yes);
            layer.layerNorms({"input_layernorm", "post_attention_layernorm"}, hidden);
        });
    const int64_t adapted = width("projector_output_dim", 4096);
    tower.part("vision_adapter", family + "VisionPixelShuffleMLP")
        .part("mlp", family + "VisionMLP2")
        .linears({"fc1"}, inner, width("projector_input_dim", 4096), No)
        .linears({"fc2"}, adapted, adapted, No)
        .leaf("activation_fn", "GELU");

    const int64_t text = config["text_config"]["hidden_size"].integerOr(5120, 1, config_limit::hidden);
    Sketch::addTower(parent, "multi_modal_projector", family + "MultiModalProjector")
        .linears({"linear_1"}, width("vision_output_dim", 7680), text, No);
}

}  // namespace layerlane
