#pragma once

#include <cstdint>

// How the kernels cut up a matrix. The fit and the prediction count with the same sizes.
namespace layerlane {

/// A matrix is read, converted and multiplied in slices of whole rows, of about this many elements. The cuts
/// depend only on its shape, so that every lane gives the same result.
constexpr int64_t sliceElements = int64_t{1} << 20;

/// The number of rows in a slice of about `elements` elements, for a matrix of that width. It is at least 1.
constexpr int64_t sliceRows(int64_t width, int64_t elements = sliceElements) {
    const int64_t rows = elements / (width > 0 ? width : 1);
    // A multiple of the kernels' strips, where rows are short enough.
    return rows >= 12 ? rows / 12 * 12 : rows > 0 ? rows : 1;
}

/// With at least this many tokens, the CPU converts each tile of a matrix to float32 once. With fewer, it
/// converts in registers, again for every three tokens.
constexpr int64_t manyTokens = 12;

/// The most tokens in a pass that checks guesses. It takes the way for few tokens, however many it has.
constexpr int64_t mostCheckedTokens = 16;

/// A product that the plan sends to a GPU for prompts stays on the CPU if it has fewer tokens than this.
constexpr int64_t fewestTokensForGpu = 32;

/// A GPU widens a matrix of reduced precision in tiles of this size.
constexpr int64_t gpuTileElements = int64_t{1} << 26;
/// For up to so many tokens it widens nothing in memory, and decodes the weights in registers instead.
constexpr int64_t gpuFewTokens = 16;
/// cuBLAS's tensor cores overtake that kernel sooner where the matrix has the input's type.
constexpr int64_t gpuFewTokensOfSameType = 2;

/// A card that computes a layer's experts together keeps so much for each: where its matrices lie, and a
/// count.
constexpr int64_t gpuBytesPerExpert = 320;

/// When attention on a GPU needs a mask, it handles this many queries at a time, which bounds the mask's
/// size.
constexpr int64_t maskedQueries = 256;
/// One token's attention on the CPU is shared among threads in segments of so many keys.
constexpr int64_t keysInSegment = 512;

/// A message between two computers that is no larger goes at once, into a buffer that is waiting for it.
constexpr int64_t messageEnvelopeBytes = int64_t{1} << 18;

/// How many numbers of a head share a scale in an 8-bit cache.
constexpr int64_t int8CacheGroup(int64_t headSize) {
    return headSize % 32 == 0 ? 32 : headSize;
}

}  // namespace layerlane
