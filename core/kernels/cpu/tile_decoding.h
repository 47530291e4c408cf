#pragma once

#include <cstdint>

#include "core/kernels/codecs/grouped.h"
#include "core/kernels/cpu/simd.h"

namespace layerlane::simd {

/// A rectangle of a matrix.
struct Tile {
    int64_t row = 0;
    int64_t rows = 0;
    int64_t column = 0;
    int64_t columns = 0;
};

/// Writes the true values of a tile of an encoded matrix to `out`, on the calling thread.
void decodeTile(const Encoding& encoding, const codec::Matrix& matrix, const Tile& tile, Output out);

}  // namespace layerlane::simd
