#include "core/checkpoint/gguf/gguf_keys.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/checkpoint/gguf/gguf_names.h"

namespace layerlane {

GgufKeys::GgufKeys(const GgufMetadata& metadata) : metadata_(metadata), root_(nothing_, source()) {
    const JsonView architecture = whole("general.architecture");
    architecture_ = architecture.textOr("");
    if (architecture_ == "clip")
        throw NotBuiltIn(concat(source(), " is a projector for pictures or sound, and not a model. Open the ",
                                "model's own GGUF, which lies beside it as a rule."));
    if (const JsonView type = whole("general.type"); type.textOr("model") != "model")
        type.expectBuiltIn("only a model");
    if (ggufNamingOf(architecture_) == nullptr) architecture.expectBuiltIn(builtInGgufArchitectures());
}

std::string GgufKeys::source() const {
    return utf8(metadata_.file->path());
}

JsonView GgufKeys::whole(const std::string& key) {
    read_.insert(key);
    if (!metadata_.values.contains(key)) return root_[key];
    const JsonView value = root_.asMember(key, metadata_[key]);
    if (!value) value.fail("is a list or a text that cannot stand there. Convert the model again.");
    return value;
}

JsonView GgufKeys::operator[](std::string_view key) {
    const std::string name = joinPath(architecture_, key);
    JsonView value = whole(name);
    const Json& list = value.json();
    if (!list.is_array()) return value;
    if (list.empty() || !std::ranges::all_of(list, [&](const Json& entry) { return entry == list.front(); }))
        value.expectBuiltIn("models whose layers are alike in it");
    return root_.asMember(name, list.front());
}

int64_t GgufKeys::size(std::string_view key) {
    const JsonView value = (*this)[key];
    if (!value) value.fail("is missing. Convert the model again.");
    return value.integer(1, largestSize);
}

int64_t GgufKeys::sizeOr(std::string_view key, int64_t fallback) {
    return (*this)[key].integerOr(fallback, 1, largestSize);
}

double GgufKeys::positiveOr(std::string_view key, double fallback) {
    const JsonView value = (*this)[key];
    const double number = value.numberOr(0);
    if (!std::isfinite(number) || number < 0) value.expect("a finite number above 0");
    return number > 0 ? number : fallback;
}

void GgufKeys::requireOnly(std::string_view key, const Json& value) {
    if (const JsonView found = (*this)[key]; found && found.json() != value)
        found.expectBuiltIn("only " + dumpJson(value));
}

void GgufKeys::ignore(std::initializer_list<const char*> keys) {
    for (const char* key : keys) read_.insert(joinPath(architecture_, key));
}

void GgufKeys::refuseUnread() {
    // The tensors' shapes say the same, or the converter copies them from configs that do not use them.
    ignore({"vocab_size", "tensor_data_layout", "rope.scaling.finetuned", "attention.layer_norm_epsilon",
            "attention.layer_norm_rms_epsilon"});
    const Json neutral = {{"attention.causal", true},  {"attention.max_alibi_bias", 0},
                          {"attention.clamp_kqv", 0},  {"attention.sliding_window", 0},
                          {"pooling_type", 0},         {"nextn_predict_layers", 0},
                          {"expert_count", 0},         {"expert_used_count", 0},
                          {"expert_shared_count", 0},  {"expert_shared_feed_forward_length", 0},
                          {"expert_group_count", 1},   {"expert_group_used_count", 1},
                          {"expert_gating_func", 1},   {"expert_weights_norm", true},
                          {"expert_weights_scale", 1}, {"rope.scaling.yarn_log_multiplier", 0}};
    for (const auto& entry : neutral.items()) {
        if (!read_.contains(joinPath(architecture_, entry.key()))) requireOnly(entry.key(), entry.value());
    }
    for (const auto& [key, value] : metadata_.values) {
        // Under "prism" are the rotations that some files' weights have been through.
        if ((isWithin(key, architecture_) || isWithin(key, "prism")) && !read_.contains(key))
            throw NotBuiltIn(concat(source(), " has the key ", inQuotes(key), ", which is not built in for ",
                                    architecture_, "."));
    }
}

}  // namespace layerlane
