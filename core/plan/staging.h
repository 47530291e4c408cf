#pragma once

#include <cstdint>
#include <map>

#include "core/base/units.h"
#include "core/plan/layout.h"

namespace layerlane {

/// The memory that weights take on their way to where they run. The fit counts it, and the dispatcher keeps
/// within it.
struct Staging {
    static constexpr int64_t mostOverlap = 256 * mebibyte;
    static constexpr int64_t largestPinnedBuffer = 8 * mebibyte;
    static constexpr int pinnedBuffersPerGpu = 4;
    /// Tensors stored in another dtype are converted through a buffer of this size.
    static constexpr int64_t conversionBuffer = mebibyte;

    struct Gpu {
        /// Streamed weights in use at once.
        int64_t borrowed = 0;
        /// Weights of earlier modules that the GPU may still be reading while the next ones arrive.
        int64_t overlap = 0;
        int64_t pinnedBuffer = 0;
    };

    std::map<Lane, Gpu> gpus;
    /// Weights in RAM at once that are in use there or on their way to a GPU.
    int64_t hostBorrowed = 0;
    /// Disk-lane weights read before they are asked for.
    int64_t readAhead = 0;

    Staging() = default;
    explicit Staging(const Layout& layout);

    int64_t bytesOn(Lane lane) const;
};

}  // namespace layerlane
