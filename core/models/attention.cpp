#include "core/models/attention.h"

#include <ATen/ATen.h>

namespace layerlane {

KvCache* cacheOf(const Arguments& arguments) {
    const Value& cache = arguments.keywords[keyword::cache];
    return cache.isNothing() ? nullptr : cache.as<KvCache*>();
}

at::Tensor attentionMask(int64_t earlier, int64_t tokens, int64_t window, const at::Tensor& padding,
                         c10::Device device) {
    const bool plain = tokens == 1 || (earlier == 0 && (window == 0 || tokens <= window));
    if (plain && !padding.defined()) return {};

    const int64_t firstKey = earlier - KvCache::visible(earlier, window);
    const at::Tensor keys = at::arange(firstKey, earlier + tokens, at::device(device).dtype(at::kLong));
    const at::Tensor queries = keys.slice(0, -tokens).view({1, 1, tokens, 1});
    at::Tensor mask = keys <= queries;
    if (window > 0) mask &= keys > queries - window;
    if (padding.defined()) {
        mask = mask & padding.slice(1, firstKey).ne(0).unsqueeze(1).unsqueeze(1);
        // Padding sees itself: a row that sees nothing would come out as NaN.
        mask |= keys == queries;
    }
    return mask;
}

ModuleDemands CausalAttention::demands() const {
    const int64_t queries = config_.heads * config_.headSize;
    const int64_t keys = config_.keyValueHeads * config_.headSize;
    // Projections, their rotated and repeated forms, and the result; a norm of the queries works in float32.
    return {.cacheBytesPerToken = config_.bytes(2 * keys),
            .cacheWindow = window_,
            .workingBytesPerToken = config_.bytes(6 * queries + 4 * keys) + 8 * queries,
            .workingBytesPerTokenPair = config_.bytes(1) + 2};
}

at::Tensor CausalAttention::splitHeads(const at::Tensor& projected) const {
    return projected.unflatten(-1, {-1, config_.headSize});
}

at::Tensor CausalAttention::attend(const at::Tensor& queries, const at::Tensor& keys,
                                   const at::Tensor& values, const Arguments& arguments) const {
    KeysAndValues seen{keys.transpose(1, 2), values.transpose(1, 2)};
    if (KvCache* cache = cacheOf(arguments)) seen = cache->extend(*this, seen, window_);

    std::optional<at::Tensor> mask;
    if (const Value& given = arguments.keywords[keyword::attentionMask]; given.isTensor())
        mask = given.tensor();
    const int64_t batch = queries.size(0);
    const int64_t tokens = queries.size(1);
    const int64_t group = config_.heads / config_.keyValueHeads;
    if (tokens == 1) {
        // A group's heads stand in for tokens, which spares copying the cache for each of them.
        const at::Tensor grouped = queries.reshape({batch, config_.keyValueHeads, group, config_.headSize});
        return at::scaled_dot_product_attention(grouped, seen.keys, seen.values, mask, 0, false, scale_)
            .reshape({batch, 1, -1});
    }
    // Repeated rather than left to LibTorch, some of whose GPU kernels would then need tokens² memory.
    if (group > 1) seen = {seen.keys.repeat_interleave(group, 1), seen.values.repeat_interleave(group, 1)};
    return at::scaled_dot_product_attention(queries.transpose(1, 2), seen.keys, seen.values, mask, 0, !mask,
                                            scale_)
        .transpose(1, 2)
        .reshape({batch, tokens, -1});
}

}  // namespace layerlane
