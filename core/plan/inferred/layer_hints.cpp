#include "core/plan/inferred/layer_hints.h"

#include <algorithm>
#include <map>
#include <utility>

namespace layerlane {
namespace {

enum class LayerKind : uint8_t { Unknown, Full, Sliding, Recurrent, Both, Stateless };

LayerKind layerKindNamed(const std::string& name) {
    using enum LayerKind;
    static const std::map<std::string, LayerKind> kinds{{"full_attention", Full},
                                                        {"attention", Full},
                                                        {"global", Full},
                                                        {"indexed_attention", Full},
                                                        {"deepseek_sparse_attention", Full},
                                                        {"qwen_sparse_attention", Full},
                                                        {"minimax_m3_sparse", Full},
                                                        {"sliding_attention", Sliding},
                                                        {"chunked_attention", Sliding},
                                                        {"linear_attention", Recurrent},
                                                        {"mamba", Recurrent},
                                                        {"conv", Recurrent},
                                                        {"moe", Stateless},
                                                        {"mlp", Stateless},
                                                        // Nemotron's pattern has a letter for each layer.
                                                        {"*", Full},
                                                        {"M", Recurrent},
                                                        {"E", Stateless},
                                                        {"-", Stateless}};
    const auto found = kinds.find(name);
    return found != kinds.end() ? found->second : Unknown;
}

/// For a config that does not list its layers' types, but says which of them attend.
std::optional<bool> attendsInHybrid(const LayerSettings& config) {
    const auto layer = static_cast<int64_t>(config.layer);
    const auto lists = [](const Json& list, int64_t number) {
        return std::ranges::count(list, Json(number)) > 0;
    };
    // Kimi counts its layers from 1.
    if (const Json& list = hintAt(hintAt(config.all, "linear_attn_config"), "full_attn_layers");
        list.is_array())
        return lists(list, layer + 1);
    for (const char* key : {"attn_layer_indices", "full_attn_idxs"}) {
        if (const Json& list = hintAt(config.all, key); list.is_array()) return lists(list, layer);
    }
    if (const int64_t period = config.count({"full_attention_interval"}); period > 0)
        return layer % period == period - 1;
    if (const int64_t period = config.count({"attn_layer_period"}); period > 0)
        return layer % period == config.count({"attn_layer_offset"});
    return std::nullopt;
}

int64_t hintedWindow(const LayerSettings& config) {
    return config["use_sliding_window"] == false
               ? 0
               : config.size({"sliding_window", "attention_chunk_size"}, 0, 1 << 24);
}

/// For a config that does not list its layers' types.
bool slidesByDefault(const LayerSettings& config) {
    static const std::map<std::string, int64_t> periods{
        {"cohere2", 4}, {"gemma2", 2}, {"gemma3_text", 6}, {"gpt_oss", 2}, {"llama4_text", 4}};
    if (hintedWindow(config) == 0 || std::cmp_less(config.layer, config.count({"max_window_layers"})))
        return false;
    const auto usual = periods.find(hintedText(config["model_type"]));
    return slidesInPattern(config.layer, config.count({"sliding_window_pattern", "_sliding_window_pattern"},
                                                      usual != periods.end() ? usual->second : 0));
}

int64_t hintedState(const LayerSettings& config, int64_t hidden) {
    const int64_t kernel = config.count({"linear_conv_kernel_dim", "conv_kernel", "mamba_d_conv"}, 4);
    if (const int64_t heads = config.count({"linear_num_value_heads"}); heads > 0) {
        return mambaState(heads * config.count({"linear_value_head_dim"}),
                          config.count({"linear_key_head_dim"}), config.count({"linear_num_key_heads"}),
                          kernel);
    }
    if (const int64_t heads = config.count({"linear_num_heads"}); heads > 0)
        return deltaState(heads, config.count({"linear_head_dim"}), kernel);
    if (const LayerSettings own{hintAt(config.all, "linear_attn_config")}; own.all.is_object())
        return deltaState(own.count({"num_heads"}), own.count({"head_dim"}),
                          own.count({"short_conv_kernel_size"}, 4));
    if (const int64_t length = config.count({"conv_L_cache"}); length > 0) return hidden * length;
    const int64_t size = config.count({"ssm_state_size", "mamba_d_state", "state_size"});
    int64_t inner =
        config.size({"mamba_d_ssm"}, config.count({"mamba_num_heads"}) * config.count({"mamba_head_dim"}));
    if (inner == 0) inner = hidden * config.size({"mamba_expand", "expand"}, 0, 64);
    return size > 0 && inner > 0
               ? mambaState(inner, size, config.count({"n_groups", "mamba_n_groups"}), kernel)
               : 0;
}

int64_t hintedHeads(const LayerSettings& config) {
    return config.count({"num_attention_heads", "n_head", "n_heads", "num_heads"});
}

LayerKind layerKindOf(const LayerSettings& config, int64_t hidden) {
    const std::string type = hintedText(config["model_type"]);
    if (type == "falcon_h1") return LayerKind::Both;
    if (type == "mamba" || type == "mamba2" || type == "falcon_mamba") return LayerKind::Recurrent;
    for (const char* key : {"layer_types", "layers_block_type"}) {
        if (!config[key].is_null()) return layerKindNamed(hintedText(config[key]));
    }
    if (const Json& pattern = config["hybrid_override_pattern"]; pattern.is_string()) {
        const auto& letters = pattern.get_ref<const std::string&>();
        return config.layer < letters.size() ? layerKindNamed({letters[config.layer]}) : LayerKind::Unknown;
    }
    if (const auto attends = attendsInHybrid(config))
        return *attends ? LayerKind::Full : LayerKind::Recurrent;
    if (hintedState(config, hidden) > 0 || !config["attn_type_list"].is_null()) return LayerKind::Unknown;
    return slidesByDefault(config) ? LayerKind::Sliding : LayerKind::Full;
}

/// Empty if the config does not give its sizes.
LayerHints hintedAttention(const LayerSettings& config, int64_t hidden, bool slides) {
    const int64_t heads = hintedHeads(config);
    if (heads == 0) return {};
    int64_t groups =
        config.count({"num_key_value_heads", "num_kv_heads"}, config["multi_query"] == true ? 1 : heads);
    const int64_t rotated = config.count({"qk_rope_head_dim"});
    const int64_t split = config.count({"qk_nope_head_dim"}) + rotated;
    int64_t keySize =
        split > 0 ? split : config.count({"head_dim", "d_kv"}, std::min(hidden / heads, largestHintedCount));
    if (!slides) {
        groups = config.count({"num_global_key_value_heads"}, groups);
        keySize = config.count({"global_head_dim"}, keySize);
    }
    LayerHints hints{heads * keySize, groups * (keySize + config.count({"v_head_dim"}, keySize))};
    if (const int64_t latent = config.count({"kv_lora_rank"}); latent > 0) hints.cached = latent + rotated;
    if (slides) hints.window = hintedWindow(config);
    hints.chosenKeys = config.size({"index_topk", "indexer_budget"});
    if (hints.chosenKeys > 0 && hintedText(config["indexer_types"]) != "shared") {
        const int64_t pooled = std::max<int64_t>(config.count({"index_kpool", "indexer_compress_ratio"}), 1);
        hints.cached += config.count({"index_head_dim", "indexer_head_dim"}) / pooled;
    }
    return hints;
}

/// DeepSeek V4 keeps one vector for each token of a short window, and one for every `ratio` tokens before
/// that. Where the ratio is 4, an indexer keeps one too.
LayerHints hintedCompression(const LayerSettings& config, int64_t ratio) {
    const int64_t size = config.count({"head_dim"});
    const int64_t queries = hintedHeads(config) * size;
    if (ratio == 0) return {queries, size, hintedWindow(config)};
    const int64_t indexed = ratio == 4 ? config.count({"index_head_dim"}) : 0;
    return {.queries = queries,
            .cached = (size + indexed + ratio - 1) / ratio,
            .chosenKeys = config.size({"index_topk"}) + hintedWindow(config),
            .state = size * hintedWindow(config)};
}

}  // namespace

std::optional<LayerHints> layerHintsOf(const LayerSettings& config, int64_t hidden, int64_t layers) {
    if (const int64_t ratio = config.count({"compress_ratios"}, -1); ratio >= 0)
        return hintedCompression(config, ratio);
    const LayerKind kind = layerKindOf(config, hidden);
    if (kind == LayerKind::Unknown) return std::nullopt;
    LayerHints hints;
    if (kind != LayerKind::Recurrent && kind != LayerKind::Stateless) {
        hints = hintedAttention(config, hidden, kind == LayerKind::Sliding);
        if (hints.cached == 0) return std::nullopt;
        // Gemma's last layers may read the caches of earlier ones.
        if (std::cmp_greater_equal(config.layer, layers - config.count({"num_kv_shared_layers"})))
            hints.cached = 0;
    }
    if (kind == LayerKind::Recurrent || kind == LayerKind::Both) {
        hints.state = hintedState(config, hidden);
        if (hints.state == 0) return std::nullopt;
    }
    return hints;
}

}  // namespace layerlane
