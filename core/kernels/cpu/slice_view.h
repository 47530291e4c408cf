#pragma once

#include "core/base/encoding_costs.h"
#include "core/kernels/cpu/tile_decoding.h"
#include "core/kernels/weight_rows.h"

namespace layerlane {

/// A slice of a weight, as the CPU's float32 products read it. The slice must outlive it.
class SliceView {
public:
    explicit SliceView(const WeightRows& slice)
        : encoding_(slice.format()),
          planes_(slice.planes()),
          isDirect_(multipliesDirectly(encoding_)),
          numbers_(isDirect_ ? asMatrix(slice.values) : simd::Matrix()) {}

    int64_t rows() const { return planes_.rows; }
    int64_t columns() const { return planes_.columns; }

    /// The stored numbers, if the loops can take them as they are; null if they must be widened first.
    const simd::Matrix* numbers() const { return isDirect_ ? &numbers_ : nullptr; }
    /// Null unless it is packed bfloat16.
    const codec::Matrix* packed() const { return encoding_ == packedEncoding ? &planes_ : nullptr; }
    /// Writes a tile in float32.
    void widen(const simd::Tile& tile, simd::Output out) const {
        if (isDirect_) {
            simd::widen(numbers_.part(tile.row, tile.rows, tile.column, tile.columns), out);
        } else {
            simd::decodeTile(encoding_, planes_, tile, out);
        }
    }

    /// Whether a row, from numbers() or widen(), has still to be multiplied by rowScale().
    bool leavesRowScales() const {
        return isDirect_ && (encoding_.scales != ScaleType::None || encoding_.hasGlobalScale);
    }
    float rowScale(int64_t row) const {
        return codec::scalingAt(encoding_, planes_, static_cast<int>(row), 0).scale;
    }

private:
    Encoding encoding_;
    codec::Matrix planes_;
    bool isDirect_;
    simd::Matrix numbers_;
};

}  // namespace layerlane
