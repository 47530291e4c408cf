#include "core/plan/inferred/config_hints.h"

#include <algorithm>
#include <initializer_list>

#include "core/base/dtype.h"
#include "core/base/module_path.h"
#include "core/checkpoint/quantisation/quantiser_files.h"

namespace layerlane {
namespace {

/// Sizes past this are nonsense, and their products could overflow.
constexpr int64_t largestHint = 1 << 18;
constexpr int64_t mostHintedLayers = 1 << 12;

const Json& hintAt(const Json& object, const char* key) {
    static const Json absent;
    const auto found = object.find(key);
    return found == object.end() ? absent : *found;
}

std::string hintedText(const Json& value) {
    return value.is_string() ? value.get<std::string>().substr(0, 100) : "";
}

/// Under the first of the keys that has one. A list has a value for each layer.
int64_t hintedSize(const Json& config, std::initializer_list<const char*> keys, size_t layer = 0,
                   int64_t most = largestHint, int64_t fallback = 0) {
    for (const char* key : keys) {
        const Json& setting = hintAt(config, key);
        const Json& value = setting.is_array() && layer < setting.size() ? setting[layer] : setting;
        if (value.is_number_integer() && value.get<int64_t>() >= 0 && value.get<int64_t>() <= most)
            return value.get<int64_t>();
    }
    return fallback;
}

ConfigHints::Attention hintedAttention(const Json& config, int64_t hidden, size_t layer) {
    const auto size = [&](std::initializer_list<const char*> keys, int64_t fallback) {
        return hintedSize(config, keys, layer, mostHintedLayers, fallback);
    };
    const int64_t heads = size({"num_attention_heads", "n_head", "n_heads", "num_heads"}, 0);
    if (heads == 0) return {};
    const int64_t groups =
        size({"num_key_value_heads", "num_kv_heads"}, hintAt(config, "multi_query") == true ? 1 : heads);
    const int64_t split = size({"qk_nope_head_dim"}, 0) + size({"qk_rope_head_dim"}, 0);
    const int64_t keySize =
        split > 0 ? split : size({"head_dim", "d_kv"}, std::min(hidden / heads, mostHintedLayers));
    return {heads * keySize, groups * (keySize + size({"v_head_dim"}, keySize))};
}

}  // namespace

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
    vocabulary = hintedSize(text, {"vocab_size"}, 0, int64_t{1} << 24);
    positions =
        hintedSize(text, {"max_position_embeddings", "n_positions", "max_seq_len"}, 0, int64_t{1} << 31);
    hidden = hintedSize(text, {"hidden_size", "n_embd", "d_model"});
    layers =
        hintedSize(text, {"num_hidden_layers", "n_layer", "n_layers", "num_layers"}, 0, mostHintedLayers);
    for (int64_t layer = 0; layer < layers; ++layer)
        attention.push_back(hintedAttention(text, hidden, layer));
    if (std::ranges::all_of(attention, [](const Attention& one) { return one.keysAndValues == 0; }))
        attention.clear();
}

}  // namespace layerlane
