#pragma once

#include <cstdint>

#include "core/kernels/codecs/packed.h"
#include "core/kernels/cpu/simd.h"
#include "core/kernels/cpu/tile_decoding.h"

// The CPU's inner loops for packed bfloat16. Like those of simd.h, each runs on the calling thread.
namespace layerlane::simd {

/// As dotRows(), for `rows` rows from `firstRow` on, and with just the sums that it gives for them unpacked.
/// `count` is at most mostCheckedTokens.
void dotPackedRows(const codec::Matrix& matrix, int64_t firstRow, int64_t rows, Input in, int64_t count,
                   Output out);

/// Writes a tile of whole blocks in float32.
void widenPacked(const codec::Matrix& matrix, const Tile& tile, Output out);

/// Writes the blocks of a row of bfloat16 weights, for a row's `table`. Puts its exceptions into
/// `exceptions`, which has room for `width`, and gives how many there are.
int64_t packBlocks(const uint16_t* weights, int64_t width, const uint8_t* table, uint8_t* blocks,
                   uint32_t* exceptions);

}  // namespace layerlane::simd
