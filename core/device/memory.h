#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <functional>

namespace layerlane {

/// What a device's allocator holds, in bytes. Each peak is the highest value since the previous reading.
struct MemoryReading {
    int64_t total = 0;
    int64_t totalPeak = 0;
    /// The total less what setAside() has marked, and so mostly activations. Only differences between
    /// readings mean anything.
    int64_t working = 0;
    int64_t workingPeak = 0;
    /// What a GPU's allocator has taken from its card, which includes gaps and what it keeps for reuse.
    int64_t reserved = 0;
    int64_t reservedPeak = 0;
};

/// Reads the device's counters, and restarts their peaks.
MemoryReading readMemory(c10::Device device);

/// Runs `change`, counting what it allocates and frees on `device` as something other than activations:
/// streamed weights, or the cache.
void setAside(c10::Device device, const std::function<void()>& change);

/// Gives memory that allocators keep for reuse back to the system and the cards.
void releaseCachedMemory();

}  // namespace layerlane
