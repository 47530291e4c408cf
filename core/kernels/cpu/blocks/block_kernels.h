#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/encoding_costs.h"
#include "core/kernels/cpu/tile_decoding.h"

// The CPU's fast product with a matrix in one of GGUF's types. The input is rounded to 8 bits, with a scale
// for each 16 numbers, and is multiplied by the weights' codes as whole numbers. A token's sums depend on
// nothing but its input and the row: not on the other tokens, the other rows, or any address.
namespace layerlane::blocks {

/// Contiguous rows of blocks.
struct Rows {
    Codec codec = Codec::None;
    const unsigned char* data = nullptr;
    int64_t count = 0;
    int64_t width = 0;
    /// For PackedFloat4, which must be MXFP4: the rows' scales, one for each 32 weights.
    const unsigned char* scales = nullptr;
};

/// The loops for one instruction set. They run on the calling thread.
struct Kernels {
    /// Rounds roundedSpanInputs numbers into roundedSpanBytes, which must be aligned to 64 bytes.
    void (*round)(const float* input, std::byte* rounded);
    /// Sets out[t][r] to the product of row r and token t. `rounded` holds the tokens' spans, one token after
    /// another, and there are at most mostRoundedTokens. Each row of `out` needs room for a multiple of four.
    void (*multiply)(const Rows& rows, const std::byte* rounded, int64_t tokens, simd::Output out);
    /// Writes the true values of one row.
    void (*widen)(const Rows& row, float* out);
    /// As simd::decodeTile(), for a tile of whole packs, if hasGroupedLoop().
    void (*decodeGrouped)(const Encoding& encoding, const codec::Matrix& matrix, const simd::Tile& tile,
                          simd::Output out);
};

/// With a group index, a row's scales are all worked out first. There is room for so many.
constexpr int mostIndexedGroups = 1024;

/// For the quantised forms of safetensors files.
inline bool hasGroupedLoop(const Encoding& encoding, const codec::Matrix& matrix) {
    if (storesTranspose(encoding.codec))
        return encoding.scales <= ScaleType::Float16 && encoding.scales != ScaleType::None;
    return !encoding.hasGroupIndex || (encoding.codec == Codec::PackedIntegers &&
                                       codec::groupCount(encoding, matrix.columns) <= mostIndexedGroups);
}

/// Those for this processor; null if it lacks AVX2.
const Kernels* kernels();

void decodeGroupedWithAvx2(const Encoding& encoding, const codec::Matrix& matrix, const simd::Tile& tile,
                           simd::Output out);
extern const Kernels avx2Kernels;
/// These need VNNI too.
extern const Kernels avx512Kernels;

}  // namespace layerlane::blocks
