#pragma once

#include <cstdint>

#include "core/plan/cost/pass.h"
#include "core/plan/plan.h"

namespace layerlane {

/// Whether a plan's CachePlacement applies to the module.
inline bool hasPlaceableCache(const OutlineModule& module) {
    return module.demands.int8CacheBytesPerToken > 0 && module.calls.repeats;
}

inline int64_t cachedBytesPerToken(const ModuleDemands& demands, CachePrecision precision) {
    const bool isNarrow = precision == CachePrecision::Int8 && demands.int8CacheBytesPerToken > 0;
    return isNarrow ? demands.int8CacheBytesPerToken : demands.cacheBytesPerToken;
}

/// What an attention module takes in one pass, on the lane that attends, beyond its demands for each token.
int64_t attentionBytes(const OutlineModule& module, const Placement& placement, const RunShape& shape,
                       const Pass& pass);

}  // namespace layerlane
