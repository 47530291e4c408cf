#pragma once

#include <cstdint>
#include <map>

#include "core/base/units.h"
#include "core/plan/layout.h"

namespace layerlane {

/// The sizes, in bytes, of the buffers that weights pass through on the way from their lane to where they
/// run. Fit counts these, and the dispatcher keeps within them, so the two cannot disagree.
struct Staging {
    static constexpr int64_t mostOverlap = 256 * mebibyte;
    static constexpr int64_t largestRing = 512 * mebibyte;
    static constexpr int64_t largestPinnedBuffer = 4 * mebibyte;
    static constexpr int pinnedBuffersPerGpu = 4;

    struct Gpu {
        /// How much GPU memory earlier modules' streamed weights may still occupy while the next ones arrive.
        int64_t overlap = 0;
        /// The size of each page-locked buffer in RAM through which weights are copied to it.
        int64_t pinnedBuffer = 0;

        bool operator==(const Gpu&) const = default;
    };

    /// An entry for each GPU that weights are streamed to.
    std::map<Lane, Gpu> gpus;
    /// The ring buffer that the disk lane reads ahead into.
    int64_t ring = 0;
    /// A second ring for experts, which are read only once they are chosen.
    int64_t expertRing = 0;
    /// RAM for one slice that is being converted, or loaded onto a GPU.
    int64_t conversion = 0;

    Staging() = default;
    explicit Staging(const Layout& layout);

    /// The total of these buffers that is in the CPU's memory.
    int64_t bytesInRam() const;

    bool operator==(const Staging&) const = default;
};

}  // namespace layerlane
