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
    static constexpr int64_t largestRing = 512 * mebibyte;
    static constexpr int64_t largestPinnedBuffer = 4 * mebibyte;
    static constexpr int pinnedBuffersPerGpu = 4;

    struct Gpu {
        /// Weights of earlier modules that the GPU may still be reading while the next ones arrive.
        int64_t overlap = 0;
        int64_t pinnedBuffer = 0;

        bool operator==(const Gpu&) const = default;
    };

    std::map<Lane, Gpu> gpus;
    /// What the disk lane reads into, ahead of its use.
    int64_t ring = 0;
    /// The same for experts, which are read only once they are chosen.
    int64_t expertRing = 0;
    /// Slices in RAM that are being converted, or loaded onto a GPU.
    int64_t conversion = 0;

    Staging() = default;
    explicit Staging(const Layout& layout);

    int64_t bytesInRam() const;

    bool operator==(const Staging&) const = default;
};

}  // namespace layerlane
