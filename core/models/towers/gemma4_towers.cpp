// Gemma 4's towers for pictures and for sounds. A model may have either or neither.

#include "core/models/parts/config_limits.h"
#include "core/models/towers/sketch.h"
#include "core/models/towers/towers.h"

namespace layerlane {
namespace {

constexpr const char* gemma4NormClass = "Gemma4RMSNorm";

/// Adds Linears that may each hold bounds for their inputs and outputs.
struct ClippableLinears {
    bool clips = false;

    void addTo(Sketch& owner, Sketch::Names names, int64_t inputs, int64_t outputs) const {
        for (const char* name : names) {
            Sketch& holder = owner.part(name, "Gemma4ClippableLinear");
            holder.linears({"linear"}, inputs, outputs, Sketch::Bias::No);
            if (clips) holder.buffers({"input_min", "input_max", "output_min", "output_max"}, {});
        }
    }
};

int64_t gemma4VisionWidth(const JsonView& vision) {
    return vision["hidden_size"].integerOr(768, 1, tower_limit::hidden);
}

int64_t gemma4AudioOutputWidth(const JsonView& audio) {
    return audio["output_proj_dims"].integerOr(1536, 1, tower_limit::hidden);
}

void addAudioSubsampling(Sketch& tower, const JsonView& setting, int64_t hidden) {
    const std::vector<int64_t> channels =
        setting ? setting.integers(1, config_limit::channels) : std::vector<int64_t>{128, 32};
    if (channels.size() != 2) setting.expect("two numbers");
    Sketch& subsampling = tower.part("subsample_conv_projection", "Gemma4AudioSubSampleConvProjection");
    const auto addLayer = [&](const char* name, int64_t inputs, int64_t outputs) {
        subsampling.part(name, "Gemma4AudioSubSampleConvProjectionLayer")
            .convolution("conv", {outputs, inputs, 3, 3}, Sketch::Bias::No)
            .norms({"norm"}, "LayerNorm", outputs)
            .leaf("act", "ReLU");
    };
    addLayer("layer0", 1, channels[0]);
    addLayer("layer1", channels[0], channels[1]);
    subsampling.linears({"input_proj_linear"}, channels[0] / 4 * channels[1], hidden, Sketch::Bias::No);
}

void fillAudioLayer(Sketch& layer, const JsonView& audio, int64_t hidden) {
    const ClippableLinears linears{audio["use_clipped_linears"].flagOr(true)};
    for (const char* name : {"feed_forward1", "feed_forward2"}) {
        Sketch& mlp = layer.part(name, "Gemma4AudioFeedForward");
        linears.addTo(mlp, {"ffw_layer_1"}, hidden, 4 * hidden);
        linears.addTo(mlp, {"ffw_layer_2"}, 4 * hidden, hidden);
        mlp.norms({"pre_layer_norm", "post_layer_norm"}, gemma4NormClass, hidden)
            .activation("act_fn", audio["hidden_act"], "silu");
    }
    const int64_t heads = audio["num_attention_heads"].integerOr(8, 1, config_limit::heads);
    const int64_t queries = hidden / heads * heads;
    Sketch& attention = layer.part("self_attn", "Gemma4AudioAttention");
    linears.addTo(attention, {"q_proj", "k_proj", "v_proj"}, hidden, queries);
    linears.addTo(attention, {"post"}, hidden, hidden);
    attention.linears({"relative_k_proj"}, hidden, queries, Sketch::Bias::No)
        .parameter("per_dim_scale", {hidden / heads});

    Sketch& convolution = layer.part("lconv1d", "Gemma4AudioLightConv1d");
    linears.addTo(convolution, {"linear_start"}, hidden, 2 * hidden);
    linears.addTo(convolution, {"linear_end"}, hidden, hidden);
    convolution.part("depthwise_conv1d", "Gemma4AudioCausalConv1d")
        .parameter("weight", {hidden, 1, audio["conv_kernel_size"].integerOr(5, 1, tower_limit::patch)});
    convolution.norms({"pre_layer_norm", "conv_norm"}, gemma4NormClass, hidden)
        .activation("act_fn", audio["hidden_act"], "silu");
    layer.norms({"norm_pre_attn", "norm_post_attn", "norm_out"}, gemma4NormClass, hidden);
}

void addGemma4AudioTower(Composite& parent, const JsonView& audio) {
    const int64_t hidden = audio["hidden_size"].integerOr(1024, 1, tower_limit::hidden);
    Sketch& tower = Sketch::addTower(parent, "audio_tower", "Gemma4AudioModel");
    addAudioSubsampling(tower, audio["subsampling_conv_channels"], hidden);
    tower.leaf("rel_pos_enc", "Gemma4AudioRelPositionalEncoding")
        .list("layers", audio["num_hidden_layers"].integerOr(12, 0, tower_limit::layers), "Gemma4AudioLayer",
              [&](Sketch& layer) { fillAudioLayer(layer, audio, hidden); })
        .linears({"output_proj"}, hidden, gemma4AudioOutputWidth(audio), Sketch::Bias::Yes);
}

}  // namespace

void addGemma4VisionTower(Composite& parent, const JsonView& config, const std::string& family) {
    const JsonView vision = config["vision_config"];
    if (!vision) return;
    const int64_t hidden = gemma4VisionWidth(vision);
    const int64_t inner = vision["intermediate_size"].integerOr(3072, 1, tower_limit::inner);
    const int64_t headSize = vision["head_dim"].integerOr(64, 1, config_limit::headSize);
    const int64_t queries = headSize * vision["num_attention_heads"].integerOr(12, 1, config_limit::heads);
    const int64_t keys = headSize * vision["num_key_value_heads"].integerOr(12, 1, config_limit::heads);
    const int64_t patch = vision["patch_size"].integerOr(16, 1, tower_limit::patch);
    const int64_t positions = vision["position_embedding_size"].integerOr(10240, 1, config_limit::inner);
    const int64_t layers = vision["num_hidden_layers"].integerOr(16, 0, tower_limit::layers);
    const ClippableLinears linears{vision["use_clipped_linears"].flagOr(false)};

    Sketch& tower = Sketch::addTower(parent, "vision_tower", family + "VisionModel");
    tower.part("patch_embedder", family + "VisionPatchEmbedder")
        .linears({"input_proj"}, 3 * patch * patch, hidden, Sketch::Bias::No)
        .parameter("position_embedding_table", {2, positions, hidden});
    tower.part("encoder", family + "VisionEncoder")
        .leaf("rotary_emb", family + "VisionRotaryEmbedding")
        .list("layers", layers, family + "VisionEncoderLayer", [&](Sketch& layer) {
            Sketch& attention = layer.part("self_attn", family + "VisionAttention");
            linears.addTo(attention, {"q_proj"}, hidden, queries);
            linears.addTo(attention, {"k_proj", "v_proj"}, hidden, keys);
            linears.addTo(attention, {"o_proj"}, queries, hidden);
            attention.norms({"q_norm", "k_norm"}, gemma4NormClass, headSize).leaf("v_norm", gemma4NormClass);
            Sketch& mlp = layer.part("mlp", family + "VisionMLP");
            linears.addTo(mlp, {"gate_proj", "up_proj"}, hidden, inner);
            linears.addTo(mlp, {"down_proj"}, inner, hidden);
            mlp.activation("act_fn", vision["hidden_activation"], "gelu_pytorch_tanh");
            layer.norms({"input_layernorm", "post_attention_layernorm", "pre_feedforward_layernorm",
                         "post_feedforward_layernorm"},
                        gemma4NormClass, hidden);
        });
    tower.leaf("pooler", family + "VisionPooler");
    if (vision["standardize"].flagOr(false)) tower.buffers({"std_bias", "std_scale"}, {hidden});
}

void addGemma4AudioTowerAndEmbedders(Composite& parent, const JsonView& config, const std::string& family) {
    const int64_t text = config["text_config"]["hidden_size"].integerOr(2304, 1, config_limit::hidden);
    const auto addEmbedder = [&](const char* name, int64_t inputs) {
        Sketch::addTower(parent, name, family + "MultimodalEmbedder")
            .linears({"embedding_projection"}, inputs, text, Sketch::Bias::No)
            .leaf("embedding_pre_projection_norm", gemma4NormClass);
    };
    const JsonView audio = config["audio_config"];
    if (audio) addGemma4AudioTower(parent, audio);
    if (const JsonView vision = config["vision_config"])
        addEmbedder("embed_vision", gemma4VisionWidth(vision));
    if (audio) addEmbedder("embed_audio", gemma4AudioOutputWidth(audio));
}

}  // namespace layerlane
