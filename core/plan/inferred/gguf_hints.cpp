#include "core/plan/inferred/gguf_hints.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/base/strings.h"

namespace layerlane {
namespace {

/// The keys that start with the architecture's name, without it.
Json ownKeysOf(const GgufMetadata& metadata) {
    const std::string prefix = hintedText(metadata["general.architecture"]) + ".";
    Json keys = Json::object();
    for (const auto& [key, value] : metadata.values) {
        if (key.starts_with(prefix)) appendMember(keys, key.substr(prefix.size()), value);
    }
    return keys;
}

/// Which layers llama.cpp gives a window to where the file does not say.
struct UsualWindows {
    int64_t period = 0;
    bool startsWithFull = false;
    int64_t size = 0;
};

const UsualWindows* usualWindowsOf(const std::string& architecture) {
    static const std::map<std::string, UsualWindows> known{{"afmoe", {4}},
                                                           {"cohere2", {4}},
                                                           {"cohere2moe", {4, true}},
                                                           {"exaone-moe", {4}},
                                                           {"exaone4", {4}},
                                                           {"gemma2", {2, false, 4096}},
                                                           {"gemma3", {6}},
                                                           {"gemma3n", {5}},
                                                           {"gpt-oss", {2}},
                                                           {"laguna", {4, true}},
                                                           {"llama4", {4, false, 8192}},
                                                           {"muse-glimmer", {4}},
                                                           {"olmo2", {4}},
                                                           {"plamo3", {8}},
                                                           {"smallthinker", {4, true}}};
    const auto found = known.find(architecture);
    return found != known.end() ? &found->second : nullptr;
}

class GgufLayer {
public:
    GgufLayer(const TensorIndex& tensors, const LayerSettings& keys, const ConfigHints& model)
        : tensors_(tensors), keys_(keys), model_(model) {}

    /// Its tensors say what kind of layer it is, and the keys give the sizes.
    std::optional<LayerHints> hints() const {
        LayerHints hints;
        if (holds("attn_output")) {
            hints = attention();
            if (hints.queries == 0) return std::nullopt;
        }
        if (holds("ssm_") || holds("shortconv") || holds("time_mix")) {
            hints.state = state();
            if (hints.state == 0) return std::nullopt;
        }
        return hints;
    }

private:
    bool holds(std::string_view start) const {
        const std::string prefix = concat("blk.", keys_.layer, ".", start);
        const auto next = tensors_.lower_bound(prefix);
        return next != tensors_.end() && next->first.starts_with(prefix);
    }

    int64_t window() const {
        const UsualWindows* usual = usualWindowsOf(model_.modelType);
        const int64_t size =
            keys_.size({"attention.sliding_window"}, usual != nullptr ? usual->size : 0, 1 << 24);
        const char* key = "attention.sliding_window_pattern";
        if (hintAt(keys_.all, key).is_array()) return keys_[key] == true || keys_[key] == 1 ? size : 0;
        if (usual == nullptr) return 0;
        return slidesInPattern(keys_.layer, keys_.count({key}, usual->period), usual->startsWithFull) ? size
                                                                                                      : 0;
    }

    LayerHints attention() const {
        const int64_t heads = keys_.count({"attention.head_count"});
        if (heads == 0) return {};
        const int64_t usualSize = std::min(model_.hidden / heads, largestHintedCount);
        int64_t keySize = keys_.count({"attention.key_length"}, usualSize);
        int64_t valueSize = keys_.count({"attention.value_length"}, usualSize);
        const int64_t sliding = window();
        if (sliding > 0) {
            keySize = keys_.count({"attention.key_length_swa"}, keySize);
            valueSize = keys_.count({"attention.value_length_swa"}, valueSize);
        }
        // With latent attention, the values are a part of the keys.
        if (keys_.count({"attention.key_length_mla"}) > 0) valueSize = 0;
        LayerHints hints{heads * keySize,
                         keys_.count({"attention.head_count_kv"}, heads) * (keySize + valueSize), sliding,
                         keys_.size({"attention.indexer.top_k"})};
        if (holds("indexer")) hints.cached += keys_.count({"attention.indexer.key_length"});
        if (std::cmp_greater_equal(keys_.layer, model_.layers - keys_.count({"attention.shared_kv_layers"})))
            hints.cached = 0;
        return hints;
    }

    int64_t state() const {
        const int64_t kernel = keys_.count({"ssm.conv_kernel"});
        if (const int64_t size = keys_.count({"wkv.head_size"}); size > 0)
            return model_.hidden * (size + keys_.count({"token_shift_count"}, 2));
        if (const int64_t length = keys_.count({"shortconv.l_cache"}); length > 0)
            return model_.hidden * (length - 1);
        if (const int64_t size = keys_.count({"kda.head_dim"}); size > 0)
            return deltaState(keys_.count({"attention.head_count"}), size, kernel > 0 ? kernel : 4);
        return mambaState(keys_.size({"ssm.inner_size"}), keys_.count({"ssm.state_size"}),
                          keys_.count({"ssm.group_count"}), kernel);
    }

    const TensorIndex& tensors_;
    LayerSettings keys_;
    const ConfigHints& model_;
};

}  // namespace

int64_t draftBlocksOf(const GgufMetadata& metadata) {
    const Json keys = ownKeysOf(metadata);
    return LayerSettings{keys}.count({"nextn_predict_layers"});
}

ConfigHints ggufHintsOf(const Checkpoint& gguf) {
    ConfigHints model(gguf.config);
    const Json keys = ownKeysOf(gguf.metadata);
    const LayerSettings all{keys};
    model.layers = std::max<int64_t>(model.layers - draftBlocksOf(gguf.metadata), 0);
    // An encoder has no final norm of that name.
    model.generates = all["attention.causal"] != false && gguf.tensors.contains("output_norm.weight");
    model.experts = all.size({"expert_count"});
    model.chosenExperts = all.size({"expert_used_count"});
    model.states.clear();
    // These make layers share or compress their caches in ways that differ from one architecture to the next.
    for (const char* key :
         {"attention.compress_ratios", "attention.kv_source_layers", "attention.kv_source_map"}) {
        if (keys.contains(key)) return model;
    }
    std::vector<LayerHints> states;
    for (size_t layer = 0; std::cmp_less(layer, model.layers); ++layer) {
        const std::optional<LayerHints> hints = GgufLayer(gguf.tensors, {keys, layer}, model).hints();
        if (!hints) return model;
        states.push_back(*hints);
    }
    if (std::ranges::any_of(states, [](const LayerHints& layer) { return layer.cached + layer.state > 0; }))
        model.states = std::move(states);
    model.hasUnplacedWindow =
        all.size({"attention.sliding_window"}, 0, 1 << 24) > 0 &&
        std::ranges::none_of(model.states, [](const LayerHints& layer) { return layer.window > 0; });
    return model;
}

}  // namespace layerlane
