#include "core/plan/machine/gpu_reservation.h"

#include <algorithm>

#include "core/base/units.h"

namespace layerlane {
namespace {

// The sizes in LibTorch's c10/core/AllocatorConfig.h.
constexpr int64_t smallestBlock = 512;
constexpr int64_t largestSmallTensor = mebibyte;
constexpr int64_t smallSegment = 2 * mebibyte;
constexpr int64_t largeSegment = 20 * mebibyte;
constexpr int64_t smallestWithOwnSegment = 10 * mebibyte;

/// The most that is allowed for the gaps between activations.
constexpr int64_t largestGaps = 256 * mebibyte;

int64_t roundedUpTo(int64_t bytes, int64_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

}  // namespace

int64_t GpuReservation::add(int64_t bytes) {
    if (kind_ == AllocatorKind::Exact || bytes == 0) return bytes;
    const int64_t block = roundedUpTo(bytes, smallestBlock);
    const bool isSmall = block <= largestSmallTensor;
    const int64_t segment = isSmall ? smallSegment : largeSegment;
    std::multiset<int64_t>& unused = unused_[isSmall ? 0 : 1];

    // The smallest gap that suits is taken. With pages there is one gap, at the end, and it can be extended.
    const bool extends = kind_ == AllocatorKind::Pages;
    const auto gap = extends ? unused.begin() : unused.lower_bound(block);
    const int64_t atHand = gap != unused.end() ? unused.extract(gap).value() : 0;
    int64_t growth = 0;
    if (atHand < block) {
        const bool hasOwnSegment = !extends && block >= smallestWithOwnSegment;
        growth = roundedUpTo(block - atHand, hasOwnSegment ? smallSegment : segment);
    }
    // A remainder that is too small for any tensor of its pool stays with the block.
    const int64_t rest = atHand + growth - block;
    if (rest > (isSmall || extends ? 0 : largestSmallTensor)) unused.insert(rest);
    return growth;
}

int64_t GpuReservation::slackFor(int64_t working) const {
    // Each of two streams, for computing and for copying, has segments of its own.
    const int64_t partlyFilled = 2 * (smallSegment + largeSegment);
    return kind_ == AllocatorKind::Exact ? 0 : partlyFilled + std::min(working / 4, largestGaps);
}

}  // namespace layerlane
