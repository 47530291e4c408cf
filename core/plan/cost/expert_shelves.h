#pragma once

#include <cstdint>
#include <vector>

#include "core/plan/layout.h"

namespace layerlane {

/// The size of one lane's cache of experts.
struct ExpertCache {
    int64_t bytes = 0;
    /// Of the experts that are streamed to the lane.
    double share = 0;
};

/// How one lane's cache of experts is divided. Each mixture gets a shelf of equal slots, for the experts that
/// are streamed to that lane. With shelves of their own, the late layers of a pass cannot push out what the
/// early ones need in the next.
class ExpertShelves {
public:
    struct Shelf {
        /// How many of the mixture's experts are streamed to the lane.
        int64_t experts = 0;
        /// The sizes of the largest one's tensors, and their sum.
        std::vector<int64_t> tensors;
        int64_t slotBytes = 0;
        int64_t slotCount = 0;
    };

    /// Every shelf gets about the same share of its experts, within `room` bytes for all.
    ExpertShelves(const Layout& layout, Lane lane, int64_t room);

    /// In the order of Outline::mixtures().
    const std::vector<Shelf>& all() const { return shelves_; }
    int64_t bytes() const;
    /// The share of the streamed experts that it holds.
    double share() const;
    /// What a card's allocator takes for it.
    int64_t reservedBytes(AllocatorKind allocator) const;

private:
    std::vector<Shelf> shelves_;
};

/// The share of a token's choices that a cache with that share of the experts is expected to serve.
double expectedHits(double share);

}  // namespace layerlane
