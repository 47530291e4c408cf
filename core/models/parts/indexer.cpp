#include "core/models/parts/indexer.h"

#include <ATen/ATen.h>

#include <limits>

#include "core/base/attention_sizes.h"
#include "core/kernels/block_steps.h"
#include "core/models/parts/head_cache.h"

namespace layerlane {

Indexer& Indexer::addChildren() {
    queries_ = &addLinear("wq_b", shape_.queryRank, shape_.heads * shape_.headSize, false);
    keys_ = &addLinear("wk", shape_.hidden, shape_.headSize, false);
    keyNorm_ = &addLayerNorm("k_norm", shape_.headSize, 1e-6);
    headWeights_ = &addLinear("weights_proj", shape_.hidden, shape_.heads, false);
    return *this;
}

ModuleDemands Indexer::demands() const {
    const int64_t queries = bytes(shape_.heads * shape_.headSize);
    const int64_t key = bytes(shape_.headSize);
    const int64_t choice = 8 * shape_.kept;
    // Turning a part of each head takes copies of that part, and then one of the whole.
    const int64_t working = 2 * queries + 2 * bytes(shape_.heads * shape_.turned) + key + choice;
    return {.cacheBytesPerToken = key,
            .inputBytes = bytes(shape_.hidden + shape_.queryRank),
            .outputBytes = choice,
            .cpuWorkingBytes = working,
            .gpuWorkingBytes = working,
            .heldBytes = {{"k_norm", key}, {"wq_b", key}, {"weights_proj", key + queries}},
            .operationsPerPair = 2 * shape_.heads * shape_.headSize,
            .operators = 30,
            .callOrder = {"wk", "k_norm", "wq_b", "weights_proj"},
            // The keys in float32, and for a few queries each head's scores, their sum and their order.
            .workingBytesPerKey = 4 * shape_.headSize + 8 + sparseQueries * (4 * shape_.heads + 32)};
}

at::Tensor Indexer::turned(const at::Tensor& heads, const Arguments& arguments) const {
    if (shape_.isInterleaved) {
        const at::Tensor start = heads.narrow(3, 0, shape_.turned);
        start.copy_(withPairsSeparated(start.contiguous(), shape_.turned).clone());
    }
    return Rotation().turn(heads, arguments.keywords[keyword::rotation]);
}

Value Indexer::forward(Arguments& arguments) {
    const at::Tensor& hidden = arguments.tensor(0);
    at::Tensor keys = turned((*keyNorm_)((*keys_)(hidden)).unsqueeze(2), arguments).transpose(1, 2);
    if (LayerStates* states = statesOf(arguments))
        keys = HeadCache::extend(*states, *this, 0, keys).numbers.narrow(2, 0, states->pass().end());
    // These are called even if they are not needed yet, so that every pass reads the same weights.
    const at::Tensor queries = (*queries_)(arguments.tensor(1)).unflatten(-1, {shape_.heads, -1});
    const at::Tensor weights = (*headWeights_)(hidden);
    if (keys.size(2) <= shape_.kept) return {};
    return choose(turned(queries, arguments), keys.squeeze(1), weights,
                  arguments.keywords[keyword::attentionMask].tensorOrUndefined());
}

at::Tensor Indexer::choose(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& weights,
                           const at::Tensor& padding) const {
    constexpr double unseen = -std::numeric_limits<double>::infinity();
    const int64_t tokens = queries.size(1);
    const at::Tensor wideKeys = keys.to(at::kFloat).transpose(1, 2);
    const at::Tensor positions = at::arange(keys.size(1), keys.options().dtype(at::kLong));
    at::Tensor chosen = at::empty({queries.size(0), tokens, shape_.kept}, positions.options());
    for (int64_t first = 0; first < tokens; first += sparseQueries) {
        const int64_t count = std::min(sparseQueries, tokens - first);
        const auto own = [&](const at::Tensor& all) {
            return all.narrow(1, first, count).to(at::kFloat).contiguous();
        };
        // transformers also scales these by two constants, which changes no choice.
        const at::Tensor byHead =
            at::bmm(own(queries).flatten(1, 2), wideKeys).relu_().unflatten(1, {count, -1});
        const at::Tensor scores = byHead.mul_(own(weights).unsqueeze(3)).sum(2);
        const at::Tensor selves = positions.narrow(0, keys.size(1) - tokens + first, count).unsqueeze(1);
        at::Tensor isHidden = positions > selves;
        // Padding sees itself, so that no query is left without keys.
        if (padding.defined()) isHidden = isHidden | (padding.eq(0).unsqueeze(1) & positions.ne(selves));
        const auto [best, rows] = scores.masked_fill_(isHidden, unseen).topk(shape_.kept, -1);
        chosen.narrow(1, first, count).copy_(rows.masked_fill_(best.eq(unseen), -1));
    }
    return chosen;
}

}  // namespace layerlane
