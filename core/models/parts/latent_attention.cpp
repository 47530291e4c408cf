#include "core/models/parts/latent_attention.h"

#include <ATen/ATen.h>

#include "core/base/tile_sizes.h"
#include "core/device/devices.h"
#include "core/kernels/block_steps.h"
#include "core/models/parts/block_links.h"
#include "core/models/parts/head_cache.h"

namespace layerlane {

LatentAttention& LatentAttention::addChildren(const std::string& family) {
    const auto norm = [&](const char* name, int64_t width) {
        return &add<RmsNorm>(name, width, shape_.epsilon, dtype(), family + "RMSNorm");
    };
    const int64_t queryWidth = shape_.heads * (shape_.plainSize + shape_.turnedSize);
    if (shape_.queryRank == 0) {
        queries_[2] = &addLinear("q_proj", shape_.hidden, queryWidth, false);
    } else {
        queries_ = {&addLinear("q_a_proj", shape_.hidden, shape_.queryRank, shape_.bias),
                    norm("q_a_layernorm", shape_.queryRank),
                    &addLinear("q_b_proj", shape_.queryRank, queryWidth, false)};
    }
    keys_ = {&addLinear("kv_a_proj_with_mqa", shape_.hidden, shape_.cachedWidth(), shape_.bias),
             norm("kv_a_layernorm", shape_.latent)};
    addExpansion();
    output_ = &addLinear("o_proj", shape_.heads * shape_.valueSize, shape_.hidden, shape_.bias);
    return *this;
}

void LatentAttention::addExpansion() {
    const int64_t widest = std::max({shape_.latent, shape_.plainSize, shape_.valueSize});
    const auto headwise = [&](const char* name, int64_t rowsEach, int64_t columns) {
        return &add<HeadwiseLinear>(name, shape_.heads, rowsEach, columns, widest, dtype());
    };
    // The first GGUFs of DeepSeek V3 keep it as transformers does.
    if (const auto& stored = materials().stored; stored && stored->contains(path() + ".kv_b_proj.weight"))
        shape_.hasGgufLayout = false;
    if (shape_.hasGgufLayout) {
        keyExpansion_ = headwise("k_b_proj", shape_.latent, shape_.plainSize);
        valueExpansion_ = headwise("v_b_proj", shape_.valueSize, shape_.latent);
        return;
    }
    const int64_t rowsEach = shape_.plainSize + shape_.valueSize;
    keyExpansion_ = valueExpansion_ = headwise("kv_b_proj", rowsEach, shape_.latent);
    keyExpansion_->requireRowsIn(materials().quantisation);
}

ModuleDemands LatentAttention::demands() const {
    const int64_t cached = shape_.cachedWidth();
    const int64_t latentHeads = bytes(shape_.heads * cached);
    const int64_t plainHeads = bytes(shape_.heads * (shape_.plainSize + shape_.turnedSize));
    const int64_t results = bytes(shape_.heads * std::max(shape_.latent, shape_.valueSize));
    // The compressed queries, the fresh keys, and the choice here and beside the cache.
    const int64_t lasting = bytes(shape_.queryRank + 2 * cached) + 16 * shape_.chosenKeys;
    const int64_t preparing = plainHeads + 2 * latentHeads + 3 * bytes(shape_.heads * shape_.turnedSize);
    ModuleDemands own{.cacheBytesPerToken = bytes(cached),
                      .inputBytes = bytes(shape_.hidden),
                      .outputBytes = bytes(shape_.hidden),
                      .cpuWorkingBytes = lasting + preparing,
                      .gpuWorkingBytes = lasting + std::max(preparing, 4 * latentHeads + 4 * shape_.heads),
                      .operationsPerPair = 2 * shape_.heads * (cached + shape_.latent),
                      .operators = 24,
                      .int8CacheBytesPerToken = cached + 2 * cached / int8CacheGroup(cached),
                      .heads = {shape_.heads, bytes(cached), bytes(1)},
                      .chosenKeys = shape_.chosenKeys};
    const auto calls = [&](const Module* child, int64_t held) {
        if (child == nullptr) return;
        if (!own.heldBytes.contains(child->name())) own.callOrder.push_back(child->name());
        own.heldBytes[child->name()] = lasting + held;
    };
    for (const Module* child : {keys_[0], keys_[1], queries_[0], queries_[1], indexer_, queries_[2]})
        calls(child, 0);
    calls(keyExpansion_, plainHeads + results);
    calls(valueExpansion_, plainHeads + results);
    calls(output_, results);
    return own;
}

at::Tensor LatentAttention::turned(const at::Tensor& heads, const Arguments& arguments) const {
    if (shape_.turnedSize == 0) return heads;
    return Rotation().turn(
        shape_.isInterleaved ? withPairsSeparated(heads.contiguous(), shape_.turnedSize) : heads,
        arguments.keywords[keyword::rotation]);
}

at::Tensor LatentAttention::latentKeys(const Arguments& arguments) const {
    const at::Tensor both = (*keys_[0])(arguments.tensor(0));
    const at::Tensor latent = (*keys_[1])(both.narrow(2, 0, shape_.latent).contiguous());
    return at::cat({latent.unsqueeze(2), turned(both.slice(2, shape_.latent).unsqueeze(2), arguments)}, 3)
        .transpose(1, 2);
}

at::Tensor LatentAttention::latentQueries(const at::Tensor& compressed, const Arguments& arguments) const {
    using enum Product::RowIs;
    const at::Tensor heads = (*queries_[2])(compressed).unflatten(-1, {shape_.heads, -1});
    const HeadwiseLinear::Rows rows = shape_.hasGgufLayout ? HeadwiseLinear::Rows{0, shape_.latent, Output}
                                                           : HeadwiseLinear::Rows{0, shape_.plainSize, Input};
    const at::Tensor latent = keyExpansion_->callWith(rows, heads.narrow(3, 0, shape_.plainSize));
    return at::cat({latent, turned(heads.slice(3, shape_.plainSize), arguments)}, 3);
}

at::Tensor LatentAttention::chosenKeys(const at::Tensor& compressed, const Arguments& arguments) const {
    if (shape_.chosenKeys == 0) return {};
    BlockLinks* links = BlockLinks::of(arguments);
    if (indexer_ == nullptr) return links->chosenKeys;
    at::Tensor chosen =
        indexer_->call({{arguments.tensor(0), compressed}, arguments.keywords}).tensorOrUndefined();
    // They wait in RAM, since later layers may be on any device.
    if (links != nullptr) links->chosenKeys = chosen.defined() ? moveTensor(chosen, at::kCPU) : chosen;
    return chosen;
}

at::Tensor LatentAttention::attendInLatentSpace(const Arguments& arguments) const {
    const at::Tensor& hidden = arguments.tensor(0);
    const at::Tensor fresh = latentKeys(arguments);
    const at::Tensor compressed = shape_.queryRank > 0 ? (*queries_[1])((*queries_[0])(hidden)) : hidden;
    const at::Tensor chosen = chosenKeys(compressed, arguments);
    const at::Tensor allQueries = latentQueries(compressed, arguments);
    const auto attend = [&](int64_t first, int64_t count) {
        HeadTensor keys{someTokens(fresh, 2, first, count)};
        int64_t end = count;
        if (LayerStates* states = statesOf(arguments)) {
            keys = HeadCache::extend(*states, *this, 0, keys.numbers);
            end = states->pass().end();
        }
        const c10::Device device = keys.numbers.device();
        const at::Tensor queries = moveTensor(someTokens(allQueries, 1, first, count), device);
        Attending attending{.scoring = {shape_.scale}, .valueSize = shape_.latent};
        if (const Value& padding = arguments.keywords[keyword::attentionMask]; padding.isTensor())
            attending.padding = moveTensor(padding.tensor().slice(1, -end), device);
        const KeysAndValues seen{keys, keys, end};
        return chosen.defined() ? attending.toChosen(moveTensor(chosen, device), queries, seen)
                                : attending(queries, seen);
    };
    return moveTensor(attendInSteps(arguments, attend), hidden.device());
}

Value LatentAttention::forward(Arguments& arguments) {
    const HeadwiseLinear::Rows rows{shape_.hasGgufLayout ? 0 : shape_.plainSize, shape_.valueSize};
    at::Tensor heads = attendInLatentSpace(arguments).unflatten(-1, {shape_.heads, -1});
    heads = valueExpansion_->callWith(rows, heads);
    return (*output_)(heads.flatten(2));
}

}  // namespace layerlane
