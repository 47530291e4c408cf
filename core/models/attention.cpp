#include "core/models/attention.h"

#include <ATen/ATen.h>

#include <limits>

#include "core/kernels/token_attention.h"

namespace layerlane {
namespace {

constexpr int64_t tokenDimension = 2;

/// What to add to the scores, as [batch or 1, 1, queries, keys]. The queries are the last of the keys'
/// tokens.
at::Tensor attentionMask(int64_t queryCount, int64_t keyCount, int64_t window, const at::Tensor& padding,
                         const at::TensorOptions& options) {
    const at::Tensor keys = at::arange(keyCount, options.dtype(at::kLong));
    const at::Tensor queries = keys.slice(0, -queryCount).view({1, 1, queryCount, 1});
    at::Tensor hidden = keys > queries;
    if (window > 0) hidden |= keys <= queries - window;
    if (padding.defined()) {
        hidden = hidden | padding.eq(0).unsqueeze(1).unsqueeze(1);
        // Padding sees itself: a row that sees nothing would come out as NaN.
        hidden &= keys != queries;
    }
    return at::zeros(hidden.sizes(), options).masked_fill_(hidden, -std::numeric_limits<double>::infinity());
}

}  // namespace

KvCache* cacheOf(const Arguments& arguments) {
    const Value& cache = arguments.keywords[keyword::cache];
    return cache.isNothing() ? nullptr : cache.as<KvCache*>();
}

ModuleDemands CausalAttention::attentionDemands() const {
    const int64_t queries = config_.heads * config_.headSize;
    const int64_t keys = config_.keyValueHeads * config_.headSize;
    const int64_t projected = queries + 2 * keys;
    const int64_t repeated = keys < queries ? 2 * queries : 0;
    const int64_t widened = config_.dtype == at::kFloat ? 0 : 4 * projected;
    return {.cacheBytesPerToken = config_.bytes(2 * keys),
            .cacheWindow = window_,
            .inputBytes = config_.bytes(config_.hidden),
            .outputBytes = config_.bytes(config_.hidden),
            .cpuWorkingBytes = config_.bytes(projected + queries) + widened + 4 * queries + 4 * config_.heads,
            .gpuWorkingBytes = config_.bytes(projected + repeated + 2 * queries) + 4 * config_.heads,
            .operationsPerPair = 4 * queries,
            .operators = 10};
}

at::Tensor CausalAttention::splitHeads(const at::Tensor& projected) const {
    return projected.view({projected.size(0), projected.size(1), -1, config_.headSize});
}

at::Tensor CausalAttention::attend(const at::Tensor& queries, const at::Tensor& keys,
                                   const at::Tensor& values, const Arguments& arguments) const {
    KeysAndValues seen{keys.transpose(1, 2), values.transpose(1, 2)};
    if (KvCache* cache = cacheOf(arguments)) seen = cache->extend(*this, seen, window_);
    at::Tensor padding = arguments.keywords[keyword::attentionMask].tensorOrUndefined();
    if (padding.defined()) padding = padding.slice(1, -seen.keys.size(tokenDimension));

    const int64_t batch = queries.size(0);
    const int64_t tokens = queries.size(1);
    if (tokens == 1) {
        // A group's heads stand in for tokens, which spares copying the cache for each of them.
        return attendOneToken(queries.reshape({batch, config_.keyValueHeads, -1, config_.headSize}), seen,
                              padding)
            .reshape({batch, 1, -1});
    }
    return attendInChunks(queries.transpose(1, 2), seen, padding)
        .transpose(1, 2)
        .reshape({batch, tokens, -1});
}

at::Tensor CausalAttention::attendOneToken(const at::Tensor& queries, const KeysAndValues& seen,
                                           const at::Tensor& padding) const {
    const at::Tensor visible = padding.defined() ? padding.ne(0).contiguous() : padding;
    if (queries.is_cpu()) return attendToCache(queries, seen.keys, seen.values, visible, scale_);
    const auto mask = visible.defined() ? std::optional(visible.unsqueeze(1).unsqueeze(1)) : std::nullopt;
    return at::scaled_dot_product_attention(queries, seen.keys, seen.values, mask, 0, false, scale_);
}

at::Tensor CausalAttention::attendInChunks(const at::Tensor& queries, const KeysAndValues& seen,
                                           const at::Tensor& padding) const {
    const int64_t group = config_.heads / config_.keyValueHeads;
    // Most CPUs multiply 16-bit numbers several times slower than they widen them. On a GPU the keys are
    // repeated here rather than by LibTorch, some of whose kernels would then need tokens² memory.
    const auto prepared = [&](const at::Tensor& heads) {
        if (heads.is_cpu()) return heads.to(at::kFloat);
        return heads.size(1) < config_.heads ? heads.repeat_interleave(group, 1) : heads;
    };
    const at::Tensor allQueries = prepared(queries);
    const at::Tensor keys = prepared(seen.keys);
    const at::Tensor values = prepared(seen.values);
    const bool grouped = keys.size(1) < config_.heads;
    const int64_t tokens = queries.size(tokenDimension);
    const int64_t earlier = keys.size(tokenDimension) - tokens;
    if (earlier == 0 && !padding.defined() && (window_ == 0 || tokens <= window_)) {
        return at::scaled_dot_product_attention(allQueries, keys, values, {}, 0, true, scale_, grouped)
            .to(queries.scalar_type());
    }

    // A mask for all queries at once would take tokens² memory.
    const at::Tensor result =
        at::empty({queries.size(0), tokens, config_.heads, config_.headSize}, queries.options())
            .transpose(1, 2);
    for (int64_t first = 0; first < tokens; first += maskedQueries) {
        const int64_t count = std::min(maskedQueries, tokens - first);
        const int64_t keyCount = KvCache::visible(earlier + first, window_) + count;
        const int64_t firstKey = earlier + first + count - keyCount;
        const at::Tensor mask = attentionMask(
            count, keyCount, window_, padding.defined() ? padding.narrow(1, firstKey, keyCount) : padding,
            keys.options());
        result.narrow(tokenDimension, first, count)
            .copy_(at::scaled_dot_product_attention(allQueries.narrow(tokenDimension, first, count),
                                                    keys.narrow(tokenDimension, firstKey, keyCount),
                                                    values.narrow(tokenDimension, firstKey, keyCount), mask,
                                                    0, false, scale_, grouped));
    }
    return result;
}

}  // namespace layerlane
