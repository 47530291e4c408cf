#pragma once

#include <cstdint>

namespace layerlane {

/// The most that a run is predicted to hold on one lane, in bytes. The disk lane has only `weights`.
struct LaneUse {
    int64_t weights = 0;
    /// The KV cache.
    int64_t cache = 0;
    /// Activations, logits, staging buffers and library workspaces.
    int64_t working = 0;
    /// Memory outside the tensor allocator; see MachineLane::reserve.
    int64_t reserve = 0;
    int64_t budget = 0;
    /// Stand-ins, and what lets layers forget the guesses that were wrong.
    int64_t drafting = 0;
    /// The cache of experts. It takes only what the rest leaves, so no plan fails to fit because of it.
    int64_t experts = 0;

    int64_t forSpeedups() const { return drafting + experts; }
    /// The allocator's peak, which is the figure that a run measures.
    int64_t peak() const { return weights + cache + working + forSpeedups(); }
    /// What must be within the budget.
    int64_t total() const { return peak() + reserve; }
    /// What other weights could still take; negative if it is over its budget.
    int64_t spare() const { return budget - total() + experts; }
};

}  // namespace layerlane
