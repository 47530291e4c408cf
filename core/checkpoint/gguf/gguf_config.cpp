#include "core/checkpoint/gguf/gguf_config.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/checkpoint/gguf/gguf_rope.h"

namespace layerlane {

GgufConfig::GgufConfig(GgufKeys& fileKeys, const TensorIndex& stored, const GgufArchitecture& architecture)
    : keys(fileKeys),
      tensors(stored),
      blocks(keys["block_count"].integer(1, GgufMetadata::longestList)),
      layers(blocks - (architecture.mayHaveDraftBlocks ? draftBlocks() : 0)),
      hidden(keys.size("embedding_length")),
      heads(keys.size("attention.head_count")),
      headSize(keys.sizeOr("attention.key_length", hidden / heads)) {
    writeSizes();
    for (int64_t block = layers; block < blocks; ++block) unused.insert(concat("blk.", block));
    architecture.describe(*this);
    writeSampling();
    keys.refuseUnread();
}

int64_t GgufConfig::draftBlocks() {
    const int64_t drafts = keys["nextn_predict_layers"].integerOr(0, 0, blocks - 1);
    // Some files have the key, although they neither hold nor count such a block.
    const bool isLayer =
        has(blocks - drafts, "attn_norm.weight") && !has(blocks - drafts, "nextn.eh_proj.weight");
    return isLayer ? 0 : drafts;
}

void GgufConfig::writeSizes() {
    const auto table = tensors.find("token_embd.weight");
    if (table == tensors.end() || table->second.shape.size() != 2)
        throw InputError(keys.source() + " lacks the matrix 'token_embd.weight'.");
    const bool isAllFloat32 = std::ranges::all_of(tensors, [](const auto& entry) {
        return entry.second.shape.size() < 2 || entry.second.dtype.name == "float32";
    });
    json = {{"model_type", keys.architecture()},
            {"dtype", isAllFloat32 ? "float32" : ggufComputeType},
            {"vocab_size", table->second.shape.front()},
            {"hidden_size", hidden},
            {"num_hidden_layers", layers},
            {"num_attention_heads", heads},
            {"max_position_embeddings", keys.size("context_length")},
            {"tie_word_embeddings", !tensors.contains("output.weight")}};
}

/// The converter takes these from the model's generation config.
void GgufConfig::writeSampling() {
    constexpr auto names = std::to_array<std::pair<const char*, const char*>>({
        {"temp", "temperature"},
        {"top_k", "top_k"},
        {"top_p", "top_p"},
        {"min_p", "min_p"},
        {"penalty_repeat", "repetition_penalty"},
    });
    for (const auto& [own, usual] : names) {
        if (const JsonView value = keys.whole(concat("general.sampling.", own))) json[usual] = value.json();
    }
}

bool GgufConfig::has(int64_t layer, std::string_view name) const {
    return tensors.contains(concat("blk.", layer, ".", name));
}

bool GgufConfig::anyLayerHas(std::string_view name) const {
    for (int64_t layer = 0; layer < layers; ++layer) {
        if (has(layer, name)) return true;
    }
    return false;
}

double GgufConfig::epsilon(const char* key) {
    if (!keys[key]) keys[key].fail("is missing. Convert the model again.");
    return keys.positiveOr(key, 0);
}

std::vector<int64_t> GgufConfig::byLayer(std::string_view key) {
    const JsonView value = keys.whole(joinPath(keys.architecture(), key));
    if (!value) return {};
    const auto number = [](const JsonView& entry) {
        return entry.json().is_boolean() ? static_cast<int64_t>(entry.flag())
                                         : entry.integer(0, GgufKeys::largestSize);
    };
    std::vector<int64_t> numbers;
    if (!value.json().is_array()) {
        numbers.assign(static_cast<size_t>(layers), number(value));
        return numbers;
    }
    std::ranges::transform(value.elements(), std::back_inserter(numbers), number);
    if (std::ssize(numbers) != layers && std::ssize(numbers) != blocks)
        value.expect("a list with one entry for each layer");
    numbers.resize(static_cast<size_t>(layers));
    return numbers;
}

std::vector<int64_t> GgufConfig::requiredByLayer(std::string_view key) {
    std::vector<int64_t> numbers = byLayer(key);
    if (numbers.empty()) keys[key].fail("is missing. Convert the model again.");
    return numbers;
}

void GgufConfig::writeAttention() {
    const int64_t keyHeads = keys.sizeOr("attention.head_count_kv", heads);
    keys.requireOnly("attention.value_length", headSize);
    json["num_key_value_heads"] = keyHeads;
    json["head_dim"] = headSize;
    json["rms_norm_eps"] = epsilon("attention.layer_norm_rms_epsilon");
    json["attention_bias"] = has(0, "attn_output.bias");
    for (int64_t layer = 0; layer < layers; ++layer)
        shareRows(layer, "attn_qkv", {heads * headSize, keyHeads * headSize, keyHeads * headSize});
}

void GgufConfig::writeLlamaLike() {
    writeAttention();
    json["intermediate_size"] = keys.size("feed_forward_length");
    keys.requireOnly("rope.dimension_count", headSize);
    json["rope_parameters"] = ggufRope(keys, tensors, headSize);
}

void GgufConfig::writePartialRope() {
    json["rope_parameters"] = ggufRope(keys, tensors, headSize);
    // Without one, the family's own share would apply.
    json["rope_parameters"].emplace("partial_rotary_factor", 1.0);
}

bool GgufConfig::writeWindow(int64_t usual) {
    const int64_t window = keys["attention.sliding_window"].integerOr(usual);
    json["sliding_window"] = window > 0 ? Json(window) : Json();
    return window > 0;
}

void GgufConfig::writeWindowsByLayer(int64_t usualWindow, int64_t period) {
    constexpr const char* key = "attention.sliding_window_pattern";
    const bool slides = writeWindow(usualWindow);
    const JsonView pattern = keys.whole(joinPath(keys.architecture(), key));
    const std::vector<int64_t> marks = pattern.json().is_array() ? byLayer(key) : std::vector<int64_t>();
    if (marks.empty()) period = pattern.integerOr(period);
    for (int64_t layer = 0; layer < layers; ++layer) {
        const bool isMarked =
            marks.empty() ? period == 0 || (layer + 1) % period != 0 : marks[static_cast<size_t>(layer)] != 0;
        json["layer_types"].push_back(slides && isMarked ? "sliding_attention" : "full_attention");
    }
}

void GgufConfig::writeExperts(const char* countKey, const char* usedKey) {
    experts = keys.size("expert_count");
    json[countKey] = experts;
    json[usedKey] = keys.size("expert_used_count");
}

void GgufConfig::requireSigmoidRouter() {
    constexpr int sigmoid = 2;
    keys.requireOnly("expert_gating_func", sigmoid);
}

void GgufConfig::writeGroupedExperts() {
    requireSigmoidRouter();
    writeExperts("n_routed_experts");
    const int64_t groups = std::max<int64_t>(keys["expert_group_count"].integerOr(1), 1);
    const int64_t chosen = keys["expert_group_used_count"].integerOr(0);
    json["n_group"] = groups;
    json["topk_group"] = chosen > 0 ? chosen : groups;
    json["moe_intermediate_size"] = keys.size("expert_feed_forward_length");
    json["n_shared_experts"] = keys["expert_shared_count"].integerOr(0);
    json["routed_scaling_factor"] = keys.positiveOr("expert_weights_scale", 1);
    json["norm_topk_prob"] = keys["expert_weights_norm"].flagOr(false);
}

void GgufConfig::shareRows(int64_t layer, std::string_view name, std::vector<int64_t> rows) {
    sharedRows[concat("blk.", layer, ".", name)] = std::move(rows);
}

const TensorLocation& GgufConfig::take(const std::string& name) {
    const auto found = tensors.find(name);
    if (found == tensors.end()) throw InputError(concat(keys.source(), " lacks ", inQuotes(name), "."));
    unused.insert(name);
    return found->second;
}

void GgufConfig::leaveOut(int64_t layer, std::initializer_list<const char*> names) {
    for (const char* name : names) unused.insert(concat("blk.", layer, ".", name));
}

}  // namespace layerlane
