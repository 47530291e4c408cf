#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/tile_sizes.h"

// How attention cuts up its queries where it must hold something for each pair of a query and a key.
namespace layerlane {

/// What LibTorch's operators hold for each pair, if they write out the scores of so many heads.
constexpr int64_t writtenScoreBytes(int64_t heads) {
    return 8 * heads;
}

/// How many queries a GPU takes at a time, given those bytes, or 0 if it writes no scores.
constexpr int64_t queriesInPiece(int64_t scoreBytesPerPair) {
    constexpr int64_t bytesPerKey = 1 << 14;
    return std::clamp<int64_t>(bytesPerKey / std::max<int64_t>(scoreBytesPerPair, 1), 1, maskedQueries);
}

/// Our GPU kernel cuts the keys that one token attends to into so many segments.
constexpr int64_t gpuKeySegments(int64_t keys) {
    return std::clamp<int64_t>((keys + 255) / 256, 1, 64);
}

/// Sparse attention scores and gathers the keys of so many queries at a time.
constexpr int64_t sparseQueries = 4;

}  // namespace layerlane
