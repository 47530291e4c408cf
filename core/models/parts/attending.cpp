#include "core/models/parts/attending.h"

#include <ATen/ATen.h>

#include <limits>

#include "core/kernels/fused_attention.h"

namespace layerlane {
namespace {

constexpr int64_t tokenDimension = 2;

/// Some queries, and the keys that they may see.
struct Chunk {
    int64_t firstQuery = 0;
    int64_t queries = 0;
    int64_t firstKey = 0;
    int64_t keys = 0;
};

/// True where a key is not seen, as [batch or 1, 1, queries or 1, keys]; undefined if all are.
at::Tensor hiddenKeys(const Attending& rules, const Chunk& chunk, c10::Device device) {
    at::Tensor padded;
    if (rules.padding.defined())
        padded = rules.padding.narrow(1, chunk.firstKey, chunk.keys).eq(0).unsqueeze(1).unsqueeze(1);
    if (!rules.isCausal || chunk.queries == 1) return padded;
    const at::Tensor keys = at::arange(chunk.keys, at::device(device).dtype(at::kLong));
    const at::Tensor queries = keys.slice(0, -chunk.queries).view({1, 1, chunk.queries, 1});
    at::Tensor hidden = keys > queries;
    if (rules.window > 0) hidden |= keys <= queries - rules.window;
    if (padded.defined()) {
        hidden = hidden | padded;
        // Padding sees itself: a row that sees nothing would come out as NaN.
        hidden &= keys != queries;
    }
    return hidden;
}

/// What to add to the chunk's scores; undefined if nothing.
at::Tensor addedToScores(const Attending& rules, const Chunk& chunk, int64_t allQueries,
                         const at::TensorOptions& options) {
    at::Tensor added;
    if (const at::Tensor hidden = hiddenKeys(rules, chunk, options.device()); hidden.defined()) {
        added =
            at::zeros(hidden.sizes(), options).masked_fill_(hidden, -std::numeric_limits<double>::infinity());
    }
    if (!rules.bias.defined()) return added;
    // Each query's biases are a window on those of all distances, and the last query's comes first.
    const int64_t start = allQueries - chunk.firstQuery - chunk.queries + chunk.firstKey;
    const at::Tensor bias =
        rules.bias.to(options.dtype())
            .narrow(1, start, chunk.keys + chunk.queries - 1)
            .unfold(1, chunk.keys, 1)
            .index_select(1, at::arange(chunk.queries - 1, -1, -1, options.dtype(at::kLong)))
            .unsqueeze(0);
    return added.defined() ? added + bias : bias;
}

/// LibTorch's kernels cannot cap scores.
at::Tensor attendCapped(const at::Tensor& queries, const KeysAndValues& seen, const at::Tensor& added,
                        Scoring scoring) {
    const std::array<int64_t, 4> grouped{queries.size(0), seen.keys.size(1), -1, queries.size(3)};
    at::Tensor scores = at::matmul(queries.reshape(grouped), seen.keys.transpose(2, 3))
                            .view({queries.size(0), queries.size(1), queries.size(2), -1});
    scores.mul_(scoring.scale / scoring.cap).tanh_().mul_(scoring.cap);
    if (added.defined()) scores += added;
    scores = scores.softmax(-1);
    return at::matmul(scores.view({grouped[0], grouped[1], -1, scores.size(3)}), seen.values)
        .view(queries.sizes());
}

/// These take and give heads before tokens.
at::Tensor attendAtOnce(const at::Tensor& queries, const KeysAndValues& seen, const at::Tensor& added,
                        Scoring scoring) {
    if (scoring.cap > 0) return attendCapped(queries, seen, added, scoring);
    return attendFused({queries, seen.keys, seen.values, added, false, scoring.scale});
}

at::Tensor attendOneToken(const Attending& rules, const at::Tensor& queries, const KeysAndValues& seen) {
    // A group's heads stand in for tokens, which spares copying the cache for each of them.
    const at::Tensor grouped = queries.reshape({queries.size(0), seen.keys.size(1), -1, queries.size(3)});
    if (queries.is_cpu()) {
        return attendToCache(grouped, seen.keys, seen.values,
                             rules.padding.defined() ? rules.padding.ne(0).contiguous() : rules.padding,
                             rules.bias.defined() ? rules.bias.to(at::kFloat).contiguous() : rules.bias,
                             rules.scoring);
    }
    const Chunk all{0, 1, 0, seen.keys.size(tokenDimension)};
    return attendAtOnce(grouped, seen, addedToScores(rules, all, 1, queries.options()), rules.scoring);
}

at::Tensor attendInChunks(const Attending& rules, const at::Tensor& queries, const KeysAndValues& seen) {
    const int64_t heads = queries.size(1);
    // Most CPUs multiply 16-bit numbers several times slower than they widen them. On a GPU the keys are
    // repeated, so that one kernel does all the heads.
    const auto prepared = [&](const at::Tensor& tensor) {
        if (tensor.is_cpu()) return tensor.to(at::kFloat);
        return tensor.size(1) < heads ? tensor.repeat_interleave(heads / tensor.size(1), 1) : tensor;
    };
    const at::Tensor allQueries = prepared(queries);
    const at::Tensor keys = prepared(seen.keys);
    const at::Tensor values = prepared(seen.values);
    const int64_t tokens = queries.size(tokenDimension);
    const int64_t keyCount = keys.size(tokenDimension);
    const int64_t earlier = keyCount - tokens;
    const bool writesScores = rules.scoring.cap > 0 || rules.bias.defined();
    if (!writesScores && !rules.isCausal) {
        const at::Tensor added = addedToScores(rules, {0, tokens, 0, keyCount}, tokens, keys.options());
        return attendAtOnce(allQueries, {keys, values}, added, rules.scoring).to(queries.scalar_type());
    }
    if (!writesScores && earlier == 0 && !rules.padding.defined() &&
        (rules.window == 0 || tokens <= rules.window)) {
        return attendFused({allQueries, keys, values, {}, true, rules.scoring.scale})
            .to(queries.scalar_type());
    }

    const at::Tensor result =
        at::empty({queries.size(0), tokens, heads, queries.size(3)}, queries.options()).transpose(1, 2);
    for (int64_t first = 0; first < tokens; first += maskedQueries) {
        Chunk chunk{first, std::min(maskedQueries, tokens - first), 0, keyCount};
        if (rules.isCausal) {
            chunk.keys = KvCache::visible(earlier + first, rules.window) + chunk.queries;
            chunk.firstKey = earlier + first + chunk.queries - chunk.keys;
        }
        const KeysAndValues part{keys.narrow(tokenDimension, chunk.firstKey, chunk.keys),
                                 values.narrow(tokenDimension, chunk.firstKey, chunk.keys)};
        result.narrow(tokenDimension, first, chunk.queries)
            .copy_(attendAtOnce(allQueries.narrow(tokenDimension, first, chunk.queries), part,
                                addedToScores(rules, chunk, tokens, keys.options()), rules.scoring));
    }
    return result;
}

}  // namespace

at::Tensor Attending::operator()(const at::Tensor& queries, const KeysAndValues& seen) const {
    const int64_t batch = queries.size(0);
    const int64_t tokens = queries.size(1);
    if (tokens == 1) return attendOneToken(*this, queries, seen).reshape({batch, 1, -1});
    return attendInChunks(*this, queries.transpose(1, 2), seen).transpose(1, 2).reshape({batch, tokens, -1});
}

at::Tensor Attending::withinEach(const std::vector<int64_t>& lengths, const at::Tensor& queries,
                                 const KeysAndValues& seen) const {
    at::Tensor result = at::empty({1, queries.size(1), queries.size(2) * queries.size(3)}, queries.options());
    int64_t first = 0;
    for (const int64_t length : lengths) {
        if (length == 0) continue;
        result.narrow(1, first, length)
            .copy_((*this)(queries.narrow(1, first, length),
                           {seen.keys.narrow(tokenDimension, first, length),
                            seen.values.narrow(tokenDimension, first, length)}));
        first += length;
    }
    return result;
}

}  // namespace layerlane
