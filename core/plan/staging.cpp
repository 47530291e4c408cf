#include "core/plan/staging.h"

#include <algorithm>

namespace layerlane {

Staging::Staging(const Layout& layout) {
    const Outline& outline = layout.outline();
    // A module's borrowed weights stay while its children run, so they add up down the tree.
    std::vector<int64_t> held(outline.size());
    for (ModuleId id = 0; id < outline.size(); ++id) {
        int64_t own = 0;
        int64_t largest = 0;
        for (const OutlineTensor& tensor : outline[id].tensors) {
            own += tensor.bytes;
            largest = std::max(largest, tensor.bytes);
        }
        const Placement& placement = layout[id];
        const int64_t heldAbove = held[outline[id].parent];
        held[id] = heldAbove + (placement.isStreamed() ? own : 0);
        if (own == 0) continue;

        if (placement.lane.isGpu()) hostBorrowed = std::max(hostBorrowed, largest);  // While it is loaded.
        if (placement.lane.isDisk()) {
            hostBorrowed = std::max(hostBorrowed, heldAbove + (placement.runsOn.isCpu() ? own : largest));
            if (own <= mostOverlap) readAhead = std::max(readAhead, own);
        }
        if (placement.isStreamed() && placement.runsOn.isGpu()) {
            Gpu& gpu = gpus[placement.runsOn];
            gpu.borrowed = std::max(gpu.borrowed, held[id]);
            if (own <= mostOverlap) gpu.overlap = std::max(gpu.overlap, own);
            gpu.pinnedBuffer = std::max(gpu.pinnedBuffer, std::min(largest, largestPinnedBuffer));
        }
    }
}

int64_t Staging::bytesOn(Lane lane) const {
    if (lane.isGpu()) return gpus.contains(lane) ? gpus.at(lane).borrowed + gpus.at(lane).overlap : 0;
    // One conversion may be under way in the foreground and one ahead.
    int64_t bytes = hostBorrowed + readAhead + 2 * conversionBuffer;
    for (const auto& [gpu, needs] : gpus) bytes += pinnedBuffersPerGpu * needs.pinnedBuffer;
    return bytes;
}

}  // namespace layerlane
