#pragma once

#include <optional>
#include <string>

#include "core/report/view/situation.h"

namespace layerlane {

/// The KV cache that one lane holds, as the window draws it.
struct CacheCard {
    /// Nothing if the lane holds none.
    static std::optional<CacheCard> of(const Situation& situation, Lane lane);

    int64_t bytes = 0;
    /// Nothing if its layers differ.
    std::optional<CachePrecision> precision;
    /// Whether a plan may keep it in RAM or in 8 bits, which an exported graph's cache does not allow.
    bool isPlaceable = false;
};

/// The plan with the cache that `from` holds kept on `to`. A cache lies on the GPU that runs its layers, or
/// in RAM, so this is nothing for any other move.
std::optional<Plan> withCacheMoved(const Situation& situation, Lane from, Lane to);

}  // namespace layerlane
