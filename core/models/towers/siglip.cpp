// Gemma 3's tower, which is SigLIP, and its projector.

#include "core/models/parts/config_limits.h"
#include "core/models/towers/sketch.h"
#include "core/models/towers/towers.h"

namespace layerlane {

void addSiglipTower(Composite& parent, const JsonView& config, const std::string& family) {
    using enum Sketch::Bias;
    const JsonView vision = config["vision_config"];
    if (vision["model_type"].textOr("siglip_vision_model") != "siglip_vision_model")
        vision["model_type"].expectBuiltIn("siglip_vision_model");
    const int64_t hidden = vision["hidden_size"].integerOr(768, 1, tower_limit::hidden);
    const int64_t inner = vision["intermediate_size"].integerOr(3072, 1, tower_limit::inner);
    const int64_t channels = vision["num_channels"].integerOr(3, 1, config_limit::channels);
    const int64_t patch = vision["patch_size"].integerOr(16, 1, tower_limit::patch);
    const int64_t side = vision["image_size"].integerOr(224, 1, config_limit::imageSide) / patch;
    const auto addMlp = [&](Sketch& owner) {
        owner.part("mlp", "SiglipMLP")
            .activation("activation_fn", vision["hidden_act"], "gelu_pytorch_tanh")
            .linears({"fc1"}, hidden, inner, Yes)
            .linears({"fc2"}, inner, hidden, Yes);
    };

    Sketch& tower = Sketch::addTower(parent, "vision_tower", "SiglipVisionModel");
    tower.part("embeddings", "SiglipVisionEmbeddings")
        .convolution("patch_embedding", {hidden, channels, patch, patch}, Yes)
        .embedding("position_embedding", side * side, hidden);
    const int64_t layers = vision["num_hidden_layers"].integerOr(12, 0, tower_limit::layers);
    tower.part("encoder", "SiglipEncoder").list("layers", layers, "SiglipEncoderLayer", [&](Sketch& layer) {
        layer.layerNorms({"layer_norm1"}, hidden)
            .part("self_attn", "SiglipAttention")
            .linears({"k_proj", "v_proj", "q_proj", "out_proj"}, hidden, hidden, Yes);
        addMlp(layer.layerNorms({"layer_norm2"}, hidden));
    });
    tower.layerNorms({"post_layernorm"}, hidden);
    if (vision["vision_use_head"].flagOr(true)) {
        Sketch& head = tower.part("head", "SiglipMultiheadAttentionPoolingHead");
        head.parameter("probe", {1, 1, hidden})
            .part("attention", "MultiheadAttention")
            .parameter("in_proj_weight", {3 * hidden, hidden})
            .parameter("in_proj_bias", {3 * hidden})
            .add<Renamed<Linear>>("out_proj", "NonDynamicallyQuantizableLinear", hidden, hidden,
                                  LinearOptions{true, parent.dtype()});
        addMlp(head.layerNorms({"layernorm"}, hidden));
    }

    const int64_t text = config["text_config"]["hidden_size"].integerOr(2304, 1, config_limit::hidden);
    Sketch::addTower(parent, "multi_modal_projector", family + "MultiModalProjector")
        .parameter("mm_input_projection_weight", {hidden, text})
        .norms({"mm_soft_emb_norm"}, family + "RMSNorm", hidden)
        .leaf("avg_pool", "AvgPool2d");
}

}  // namespace layerlane
