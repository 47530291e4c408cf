#include "core/plan/cost/attention_memory.h"

#include <algorithm>

#include "core/base/attention_sizes.h"
#include "core/plan/cost/fit.h"
#include "core/plan/cost/working_memory.h"

namespace layerlane {
namespace {

/// For each pair, the truth values that a mask is made from; for each key, its position in a few copies.
constexpr int64_t truthBytesPerPair = 3;
constexpr int64_t positionBytesPerKey = 24;

/// The CPU's kernel holds no scores. For one token, it keeps each segment's part of the output.
int64_t onCpuBytes(const ModuleDemands& demands, const RunShape& shape, int64_t tokens, int64_t keys) {
    const int64_t parts = tokens == 1 ? 2 * demands.operationsPerPair * (keys / keysInSegment + 2) : 0;
    return boundedProduct(parts + (shape.padded ? 2 * keys : 0), shape.batch) +
           demands.biasBytesPerPair * (keys + tokens);
}

int64_t onGpuBytes(const ModuleDemands& demands, const RunShape& shape, const Pass& pass, int64_t tokens,
                   int64_t allKeys) {
    const int64_t keys = cacheRoom(allKeys, demands.cacheWindow, shape.chunkTokens);
    const bool slides = demands.cacheWindow > 0 && demands.cacheWindow < allKeys;
    const HeadShape& heads = demands.heads;
    const bool isCausal = demands.cacheBytesPerToken > 0;
    const bool writesScores = demands.scoreBytesPerPair + demands.biasBytesPerPair > 0;
    const bool hidesKeys = slides || (tokens > 1 && (writesScores || pass.past > 0));
    const int64_t masks = shape.padded ? shape.batch : isCausal && hidesKeys ? 1 : 0;
    const int64_t perPair = (isCausal ? (truthBytesPerPair + heads.group * heads.itemBytes) * masks : 0) +
                            demands.biasBytesPerPair * (1 + masks) + demands.scoreBytesPerPair * shape.batch;
    const int64_t queries = std::min(tokens, queriesInPiece(demands.scoreBytesPerPair));
    // The demands count two copies of the queries. A first chunk that needs no mask repeats its keys for each
    // head, which is one more; otherwise each piece is regrouped, beside the result for all of them.
    const bool repeatsKeys = heads.group > 1 && !shape.padded && !writesScores &&
                             (demands.cacheWindow == 0 || tokens <= demands.cacheWindow);
    const int64_t moreRows =
        std::max({repeatsKeys ? tokens : 0, tokens > queries ? 2 * queries - tokens : 0, int64_t{0}});
    const int64_t copies =
        boundedProduct(heads.group * demands.cacheBytesPerToken / 2, shape.batch, moreRows);
    // For one token, our kernel keeps each segment's part of the output.
    const int64_t parts =
        tokens == 1 ? boundedProduct(2 * demands.operationsPerPair, gpuKeySegments(keys), shape.batch) : 0;
    return parts + copies + boundedProduct(perPair, queries, keys) +
           (masks > 0 ? positionBytesPerKey * keys : 0);
}

}  // namespace

int64_t attentionBytes(const OutlineModule& module, const Placement& placement, const RunShape& shape,
                       const Pass& pass) {
    const ModuleDemands& demands = module.demands;
    const bool onCpu = cacheLaneOf(module, placement).isCpu();
    const int64_t tokens = pass.tokensFor(module.calls);
    if (demands.sourcePositions) {
        // Keys and values on their way to the cache, and on a GPU made contiguous.
        const int64_t source = shape.positions(*demands.sourcePositions);
        return boundedProduct(pass.isPrompt() || !onCpu ? demands.cacheBytesPerToken : 0, shape.batch,
                              source) +
               (onCpu ? onCpuBytes(demands, shape, tokens, source)
                      : boundedProduct(tokens > 1 ? 2 * demands.operationsPerPair : 8, shape.batch, source));
    }
    const int64_t keys = shape.positions(module.calls.positions) + (pass.isPrompt() ? 0 : shape.newTokens);
    int64_t bytes =
        onCpu ? onCpuBytes(demands, shape, tokens, keys) : onGpuBytes(demands, shape, pass, tokens, keys);
    bytes += boundedProduct(demands.workingBytesPerKey, shape.batch, keys);
    if (demands.chosenKeys > 0 && keys > demands.chosenKeys) {
        // A few queries' keys are gathered and perhaps widened, and each is then attended to as one token.
        const int64_t perKey =
            3 * demands.cacheBytesPerToken + demands.scoreBytesPerPair + positionBytesPerKey;
        bytes += std::min(tokens, sparseQueries) *
                 (perKey * demands.chosenKeys + onCpuBytes(demands, {}, 1, demands.chosenKeys));
    }
    if (hasPlaceableCache(module) && placement.cache.precision == CachePrecision::Int8) {
        // Fresh keys are rounded by way of float32, and a GPU widens one head at a time.
        bytes += boundedProduct(3 * demands.cacheBytesPerToken, shape.batch, tokens);
        if (!onCpu)
            bytes += boundedProduct(
                2 * demands.heads.bytes, shape.batch,
                demands.heads.group * tokens + cacheRoom(keys, demands.cacheWindow, shape.chunkTokens));
    }
    return bytes;
}

}  // namespace layerlane
