// Mistral 3's tower, which is Pixtral's, and its projector.

#include "core/models/parts/config_limits.h"
#include "core/models/towers/sketch.h"
#include "core/models/towers/towers.h"

namespace layerlane {

void addPixtralTower(Composite& parent, const JsonView& config, const std::string& family) {
    using enum Sketch::Bias;
    const JsonView vision = config["vision_config"];
    if (vision["model_type"].textOr("pixtral") != "pixtral") vision["model_type"].expectBuiltIn("pixtral");
    const int64_t hidden = vision["hidden_size"].integerOr(1024, 1, tower_limit::hidden);
    const int64_t inner = vision["intermediate_size"].integerOr(4096, 1, tower_limit::inner);
    const int64_t channels = vision["num_channels"].integerOr(3, 1, config_limit::channels);
    // Mistral 3's own default applies only if the whole section is left out.
    const int64_t patch = vision["patch_size"].integerOr(vision ? 16 : 14, 1, tower_limit::patch);
    const int64_t layers = vision["num_hidden_layers"].integerOr(24, 0, tower_limit::layers);

    Sketch& tower = Sketch::addTower(parent, "vision_tower", "PixtralVisionModel");
    tower.convolution("patch_conv", {hidden, channels, patch, patch}, No)
        .norms({"ln_pre"}, "PixtralRMSNorm", hidden)
        .part("transformer", "PixtralTransformer")
        .list("layers", layers, "PixtralAttentionLayer", [&](Sketch& layer) {
            layer.norms({"attention_norm"}, "PixtralRMSNorm", hidden)
                .part("feed_forward", "PixtralMLP")
                .linears({"gate_proj", "up_proj"}, hidden, inner, No)
                .linears({"down_proj"}, inner, hidden, No)
                .activation("act_fn", vision["hidden_act"], "gelu");
            layer.part("attention", "PixtralAttention")
                .linears({"k_proj", "v_proj", "q_proj", "o_proj"}, hidden, hidden, No);
            layer.norms({"ffn_norm"}, "PixtralRMSNorm", hidden);
        });
    tower.leaf("rotary_emb", "PixtralVisionRotaryEmbedding");

    const int64_t text = config["text_config"]["hidden_size"].integerOr(4096, 1, config_limit::hidden);
    const int64_t merge = config["spatial_merge_size"].integerOr(2, 1, tower_limit::merge);
    const Json& features = config["vision_feature_layer"].json();
    const int64_t featureLayers = features.is_array() ? std::ssize(features) : 1;
    const Sketch::Bias bias = Sketch::biasIf(config["multimodal_projector_bias"].flagOr(false));
    Sketch& projector = Sketch::addTower(parent, "multi_modal_projector", family + "MultiModalProjector");
    projector.norms({"norm"}, family + "RMSNorm", hidden)
        .part("patch_merger", family + "PatchMerger")
        .linears({"merging_layer"}, hidden * merge * merge, hidden, No);
    projector.linears({"linear_1"}, hidden * featureLayers, text, bias)
        .activation("act", config["projector_hidden_act"], "gelu")
        .linears({"linear_2"}, text, text, bias);
}

}  // namespace layerlane
