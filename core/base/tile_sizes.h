#pragma once

#include <cstdint>

// How the kernels cut up a matrix. The fit and the prediction count with the same sizes.
namespace layerlane {

/// A matrix is read, converted and multiplied in slices of whole rows, cut by its shape alone.
constexpr int64_t sliceElements = int64_t{1} << 20;

constexpr int64_t sliceRows(int64_t width, int64_t elements = sliceElements) {
    const int64_t rows = elements / (width > 0 ? width : 1);
    // A multiple of the kernels' strips, where rows are short enough.
    return rows >= 12 ? rows / 12 * 12 : rows > 0 ? rows : 1;
}

/// From so many tokens on, the CPU widens a tile of a matrix once rather than in registers for every three.
constexpr int64_t manyTokens = 12;

/// A GPU widens a matrix of reduced precision in tiles of this size.
constexpr int64_t gpuTileElements = int64_t{1} << 26;
/// For up to so many tokens it widens nothing in memory, and decodes the weights in registers instead.
constexpr int64_t gpuFewTokens = 8;

}  // namespace layerlane
