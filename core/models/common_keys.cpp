#include "core/models/common_keys.h"

#include "core/base/strings.h"

namespace layerlane {
namespace {

/// In a family whose masks do not read these keys, transformers' cache still does: it forgets tokens that the
/// prompt saw.
void refuseWindowsOfTheCache(const JsonView& config, Family::Windows windows, const ModelTraits& model) {
    if (windows == Family::Windows::ByLayer) return;
    const bool slides = windows == Family::Windows::AllLayers && model.window > 0;
    const std::vector<JsonView> types = config["layer_types"].elements();
    for (const JsonView& type : types) {
        const bool isNeutral =
            type.json() == "full_attention" || (slides && type.json() == "sliding_attention");
        if (!isNeutral || type.json() != types.front().json())
            config["layer_types"].expectBuiltIn(
                concat(model.modelType, " with the same attention in every layer"));
    }
    if (slides || !types.empty()) return;
    for (const char* key : {"sliding_window", "attention_chunk_size"}) {
        const bool isOwn = windows == Family::Windows::AllLayers && std::string_view(key) == "sliding_window";
        if (!isOwn && config[key].integerOr(model.positionLimit) < model.positionLimit)
            config[key].expectBuiltIn(concat(model.modelType, " only without it"));
    }
}

}  // namespace

void refuseUnhonouredKeys(const JsonView& config, Family::Windows windows, const ModelTraits& model) {
    if (const JsonView causal = config["is_causal"]) {
        // It overrides every attention of the model, so either value changes an encoder with a decoder.
        if (hasEncoderAndDecoder(model.task))
            causal.expectBuiltIn(concat(model.modelType, " only without it"));
        if (causal.flag() != model.isDecoder)
            causal.expectBuiltIn(model.isDecoder ? "only true" : "only false");
    }
    // It decides which caches transformers makes, and how it starts to generate.
    if (const JsonView both = config["is_encoder_decoder"];
        both && generates(model.task) && both.flag() != hasEncoderAndDecoder(model.task))
        both.expectBuiltIn(both.flag() ? "only false" : "only true");
    if (windows == Family::Windows::OwnConfigs) return;
    if (const JsonView layers = config["per_layer_config"]; !layers.json().empty())
        layers.expectBuiltIn("models whose layers share one config");
    if (!generates(model.task) && !model.isDecoder) return;
    for (const JsonView& mode : config["kv_sharing_modes"].elements()) {
        if (mode.json() == "reuse") config["kv_sharing_modes"].expectBuiltIn("layers that each have a cache");
    }
    if (generates(model.task)) refuseWindowsOfTheCache(config, windows, model);
}

std::string noteOnOwnCode(const JsonView& config) {
    const Json& map = config["auto_map"].json();
    if (!map.is_object()) return "";
    // The model's own class says more than its config's or its tokenizer's.
    for (const char* start : {"AutoModel", "Auto"}) {
        for (const auto& [autoClass, place] : map.items()) {
            if (autoClass.starts_with(start) && place.is_string())
                return concat("The config's auto_map names ", inQuotes(place.get<std::string>()),
                              ", which is the model's own Python code and is not run.");
        }
    }
    return "";
}

}  // namespace layerlane
