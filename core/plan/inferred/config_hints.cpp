#include "core/plan/inferred/config_hints.h"

#include <algorithm>
#include <utility>

#include "core/base/dtype.h"
#include "core/base/module_path.h"
#include "core/checkpoint/quantisation/quantiser_files.h"

namespace layerlane {

ConfigHints::ConfigHints(const Json& config) : modelType(hintedText(hintAt(config, "model_type"))) {
    const Json& classes = hintAt(config, "architectures");
    className =
        hintedText(classes.is_array() && !classes.empty() ? classes.front() : hintAt(config, "_class_name"));
    generates = className.ends_with("ForCausalLM") || className.ends_with("LMHeadModel") ||
                className.ends_with("ForConditionalGeneration");
    for (const char* key : {"torch_dtype", "dtype"}) {
        const std::string name(lastSegment(hintedText(hintAt(config, key))));
        if (DType::named(name).value_or(DType()).isComputeType()) dtype = name;
    }
    if (const Json& settings = hintAt(config, "quantization_config"); !settings.is_null())
        quantisation = quantisationMethodOf(settings);

    const Json& text = hintAt(config, "text_config").is_object() ? hintAt(config, "text_config") : config;
    if (const Json& settings = hintAt(text, "quantization_config");
        quantisation.empty() && !settings.is_null())
        quantisation = quantisationMethodOf(settings);
    const LayerSettings all{text};
    vocabulary = all.size({"vocab_size"}, 0, int64_t{1} << 24);
    positions = all.size({"max_position_embeddings", "n_positions", "max_seq_len"}, 0, int64_t{1} << 31);
    hidden = all.size({"hidden_size", "n_embd", "d_model"});
    layers = all.count({"num_hidden_layers", "n_layer", "n_layers", "num_layers"});
    experts = all.size({"num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"});
    chosenExperts = all.size({"num_experts_per_tok", "num_experts_per_token", "experts_per_token",
                              "top_k_experts", "moe_top_k", "moe_topk", "moe_k", "num_selected_experts"});
    for (size_t layer = 0; std::cmp_less(layer, layers); ++layer) {
        const std::optional<LayerHints> hints = layerHintsOf({text, layer}, hidden, layers);
        if (!hints) {
            states.clear();
            break;
        }
        states.push_back(*hints);
    }
}

bool ConfigHints::isRecurrent() const {
    return std::ranges::any_of(states, [](const LayerHints& layer) { return layer.state > 0; });
}

}  // namespace layerlane
