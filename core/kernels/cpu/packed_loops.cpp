// Highway includes this file once for each instruction set.

#include "core/kernels/cpu/packed_loops.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/base/tile_sizes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/cpu/packed_loops.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which sets the target.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vector types' attributes.
HWY_BEFORE_NAMESPACE();
namespace layerlane::simd::HWY_NAMESPACE {
namespace {

#include "core/kernels/cpu/vectors.inc"

constexpr int blockWeights = codec::packedBlockWeights;
constexpr int halfWeights = codec::packedHalfWeights;
constexpr int blockBytes = codec::packedBlockBytes;
constexpr int64_t bytesAhead = int64_t{8} * blockBytes;

/// Goes through a row from left to right, and knows where its next exception is.
class RowReader {
public:
    RowReader() = default;
    RowReader(const codec::Matrix& matrix, int64_t row, int64_t column)
        : row_(codec::packedRowOf(matrix, static_cast<int>(row))) {
        while (nextException() < column) ++passed_;
    }

    const codec::PackedRow& row() const { return row_; }
    int64_t nextException() const {
        return passed_ < row_.exceptionCount ? row_.columnOfException(passed_) : INT64_MAX;
    }

    /// Mends `count` decoded weights, which start at `column`.
    void applyExceptions(int64_t column, int64_t count, float* weights) {
        for (; nextException() < column + count; ++passed_) {
            float& weight = weights[std::max<int64_t>(nextException() - column, 0)];
            weight = codec::withException(weight, row_.exception(passed_));
        }
    }

private:
    codec::PackedRow row_{};
    int passed_ = 0;
};

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

constexpr hn::CappedTag<uint8_t, halfWeights> bytes;
using Bytes = hn::Vec<decltype(bytes)>;

/// Calls `use(offset, vector)` with the weights of one half of a block in order, as if it had no exceptions.
template <typename Use>
HWY_INLINE void forEachVector(const uint8_t* table, const uint8_t* block, int64_t half, const Use& use) {
    constexpr hn::Repartition<uint16_t, decltype(bytes)> halves;
    constexpr hn::Repartition<uint32_t, decltype(bytes)> words;
    constexpr hn::Repartition<float, decltype(bytes)> eightFloats;
    const Bytes highBytes = hn::LoadDup128(bytes, table);
    const Bytes indices = hn::LoadU(bytes, block);
    const Bytes own =
        half == 0 ? indices : hn::BitCast(bytes, hn::ShiftRight<4>(hn::BitCast(halves, indices)));
    const Bytes high = hn::TableLookupBytes(highBytes, hn::And(own, hn::Set(bytes, 15)));
    const Bytes low = hn::LoadU(bytes, block + halfWeights * (1 + half));
    HWY_UNROLL(2)
    for (int64_t part = 0; part < 2; ++part) {
        const auto pairs = hn::BitCast(
            words, part == 0 ? hn::InterleaveLower(bytes, low, high) : hn::InterleaveUpper(bytes, low, high));
        const auto first = hn::BitCast(eightFloats, hn::ShiftLeft<16>(pairs));
        const auto second = hn::BitCast(eightFloats, hn::And(pairs, hn::Set(words, 0xffff0000U)));
        const int64_t offset = half * halfWeights + part * 16;
#if HWY_TARGET == HWY_AVX3
        use(offset, hn::Combine(floats, second, first));
#else
        use(offset, first);
        use(offset + lanes, second);
#endif
    }
}

/// Writes the indices and low bytes of 32 weights. Gives false if the table lacks the high byte of any.
HWY_INLINE bool splitHalf(const uint16_t* weights, const uint8_t* table, uint8_t* indices,
                          uint8_t* lowBytes) {
    constexpr hn::Repartition<uint16_t, decltype(bytes)> halves;
    alignas(16) static constexpr uint8_t pairsFirst[16] = {0, 4,  1, 5,  2,  6,  3,  7,
                                                           8, 12, 9, 13, 10, 14, 11, 15};
    // Runs of four weights go to the two lanes in turn, and each run is then interleaved with the next.
    const auto arranged = [&](Bytes inOrder) {
        constexpr hn::Repartition<uint32_t, decltype(bytes)> words;
        alignas(32) static constexpr int32_t runs[8] = {0, 2, 4, 6, 1, 3, 5, 7};
        const auto byLane =
            hn::TableLookupLanes(hn::BitCast(words, inOrder), hn::SetTableIndices(words, runs));
        return hn::TableLookupBytes(hn::BitCast(bytes, byLane), hn::LoadDup128(bytes, pairsFirst));
    };
    const Bytes first = hn::BitCast(bytes, hn::LoadU(halves, weights));
    const Bytes second = hn::BitCast(bytes, hn::LoadU(halves, weights + halfWeights / 2));
    hn::StoreU(arranged(hn::ConcatEven(bytes, second, first)), bytes, lowBytes);
    const Bytes high = arranged(hn::ConcatOdd(bytes, second, first));
    Bytes found = hn::Zero(bytes);
    HWY_UNROLL(16)
    for (uint8_t index = 1; index < codec::packedTableSize; ++index)
        found = hn::Or(found,
                       hn::IfThenElseZero(hn::Eq(high, hn::Set(bytes, table[index])), hn::Set(bytes, index)));
    hn::StoreU(found, bytes, indices);
    return hn::AllTrue(bytes, hn::Eq(high, hn::TableLookupBytes(hn::LoadDup128(bytes, table), found)));
}

#else

template <typename Use>
HWY_INLINE void forEachVector(const uint8_t* table, const uint8_t* block, int64_t half, const Use& use) {
    uint32_t bits[halfWeights];
    for (int weight = 0; weight < halfWeights; ++weight) {
        const int place = codec::packedPlaceOf(weight);
        bits[weight] = uint32_t{table[block[place] >> (4 * half) & 15]} << 24 |
                       uint32_t{block[halfWeights * (1 + half) + place]} << 16;
    }
    for (int64_t at = 0; at < halfWeights; at += lanes)
        use(half * halfWeights + at,
            hn::BitCast(floats, hn::LoadU(hn::RebindToUnsigned<Floats>(), bits + at)));
}

HWY_INLINE bool splitHalf(const uint16_t* weights, const uint8_t* table, uint8_t* indices,
                          uint8_t* lowBytes) {
    bool isWhole = true;
    for (int weight = 0; weight < halfWeights; ++weight) {
        const auto index = std::find(table, table + codec::packedTableSize, weights[weight] >> 8) - table;
        isWhole = isWhole && index < codec::packedTableSize;
        indices[codec::packedPlaceOf(weight)] = static_cast<uint8_t>(index % codec::packedTableSize);
        lowBytes[codec::packedPlaceOf(weight)] = static_cast<uint8_t>(weights[weight]);
    }
    return isWhole;
}

#endif

/// Unless `ahead` is 0, it asks for the bytes that lie so far on.
HWY_INLINE void widenRun(RowReader& reader, int64_t column, int64_t count, int64_t ahead, float* to) {
    const uint8_t* const table = reader.row().table;
    const uint8_t* block = reader.row().blockAt(static_cast<int>(column));
    for (int64_t at = 0; at < count; at += blockWeights, block += blockBytes) {
        HWY_UNROLL(2)
        for (int64_t half = 0; half < 2; ++half) {
            if (ahead > 0) prefetch(block, ahead + half * blockBytes / 2);
            forEachVector(table, block, half, [&](int64_t offset, Vector weights) {
                hn::StoreU(weights, floats, to + at + offset);
            });
        }
    }
    reader.applyExceptions(column, count, to);
}

/// Rows that are multiplied together, and how far apart their results go.
template <int RowCount>
struct Strip {
    Strip(const codec::Matrix& matrix, int64_t first, int64_t rowSpacing)
        : columns(matrix.columns), spacing(rowSpacing) {
        for (int row = 0; row < RowCount; ++row) readers[row] = {matrix, first + row * spacing, 0};
    }

    RowReader readers[RowCount];
    int64_t columns;
    int64_t spacing;
};

/// Decodes in registers, but for the blocks that have an exception.
template <int RowCount, int Count>
void dotInRegisters(Strip<RowCount> strip, Input in, Output out) {
    Vector sums[RowCount][Count];
    const uint8_t* tables[RowCount];
    HWY_UNROLL(4)
    for (int row = 0; row < RowCount; ++row) {
        HWY_UNROLL(3)
        for (int t = 0; t < Count; ++t) sums[row][t] = hn::Zero(floats);
        tables[row] = strip.readers[row].row().table;
    }
    const auto add = [&](int row, int64_t column, Vector weights) HWY_ATTR {
        HWY_UNROLL(3)
        for (int t = 0; t < Count; ++t)
            sums[row][t] = hn::MulAdd(weights, load(in[t] + column), sums[row][t]);
    };
    for (int64_t column = 0; column < strip.columns; column += blockWeights) {
        int64_t plainEnd = strip.columns;
        for (const RowReader& reader : strip.readers) plainEnd = std::min(plainEnd, reader.nextException());
        int64_t start = packedRowBytes(column);
        for (; column + blockWeights <= plainEnd; column += blockWeights, start += blockBytes) {
            // Each sum waits for the one before, so the rows take turns as often as the registers allow.
            HWY_UNROLL(8)
            for (int turn = 0; turn < 2 * RowCount; ++turn) {
                const int row = turn % RowCount;
                const int64_t half = turn / RowCount;
                prefetch(tables[row] + start, bytesAhead + half * blockBytes / 2);
                forEachVector(tables[row], tables[row] + start, half,
                              [&](int64_t offset, Vector weights) { add(row, column + offset, weights); });
            }
        }
        if (column == strip.columns) break;
        HWY_UNROLL(4)
        for (int row = 0; row < RowCount; ++row) {
            float wide[blockWeights];
            widenRun(strip.readers[row], column, blockWeights, bytesAhead, wide);
            for (int64_t at = 0; at < blockWeights; at += lanes) add(row, column + at, load(wide + at));
        }
    }
    HWY_UNROLL(12)
    for (int i = 0; i < RowCount * Count; ++i)
        out[i % Count][i / Count * strip.spacing] = sumOf(sums[i / Count][i % Count]);
}

constexpr int64_t tileColumns = 256;

/// `sums` are by token, and then by row. Meanwhile it asks for the next tile of each of `next`, a little at a
/// time, since a burst of requests would stall.
template <int RowCount, int Count>
void addTile(const float* tile, int64_t columns, Input in, Vector* sums, Strided<const uint8_t> next) {
    Vector own[Count * RowCount];
    HWY_UNROLL(12)
    for (int i = 0; i < Count * RowCount; ++i) own[i] = sums[i];
    for (int64_t at = 0; at < columns; at += lanes) {
        prefetch(next[at / lanes % RowCount],
                 at / (RowCount * lanes) * (RowCount * lanes * blockBytes / blockWeights));
        Vector inputs[Count];
        HWY_UNROLL(3)
        for (int t = 0; t < Count; ++t) inputs[t] = load(in[t] + at);
        HWY_UNROLL(4)
        for (int row = 0; row < RowCount; ++row) {
            const Vector weights = load(tile + row * tileColumns + at);
            HWY_UNROLL(3)
            for (int t = 0; t < Count; ++t)
                own[t * RowCount + row] = hn::MulAdd(weights, inputs[t], own[t * RowCount + row]);
        }
    }
    HWY_UNROLL(12)
    for (int i = 0; i < Count * RowCount; ++i) sums[i] = own[i];
}

/// Decodes each tile once, into the nearest cache.
template <int RowCount>
void dotWithSeveralTokens(Strip<RowCount> strip, Input in, int64_t count, Output out) {
    constexpr decltype(&addTile<1, 1>) adders[] = {&addTile<RowCount, 1>, &addTile<RowCount, 2>,
                                                   &addTile<RowCount, 3>};
    alignas(64) float tile[RowCount * tileColumns];
    Vector sums[mostCheckedTokens * RowCount];
    std::fill_n(sums, count * RowCount, hn::Zero(floats));
    for (int64_t column = 0; column < strip.columns; column += tileColumns) {
        const int64_t columns = std::min(tileColumns, strip.columns - column);
        for (int row = 0; row < RowCount; ++row)
            widenRun(strip.readers[row], column, columns, 0, tile + row * tileColumns);
        const Strided<const uint8_t> next{strip.readers[0].row().table + packedRowBytes(column) + bytesAhead,
                                          strip.spacing * packedRowBytes(strip.columns)};
        for (int64_t t = 0, group = 0; t < count; t += group) {
            // One token alone has too few sums in flight, so the last four go as two pairs.
            group = count - t == 4 ? 2 : std::min<int64_t>(count - t, 3);
            adders[group - 1](tile, columns, {in[t] + column, in.stride}, sums + t * RowCount, next);
        }
    }
    for (int64_t i = 0; i < count * RowCount; ++i)
        out[i / RowCount][i % RowCount * strip.spacing] = sumOf(sums[i]);
}

template <int RowCount>
void dotStrip(const Strip<RowCount>& strip, Input in, int64_t count, Output out) {
    if (count == 1) return dotInRegisters<RowCount, 1>(strip, in, out);
    if (count == 2) return dotInRegisters<RowCount, 2>(strip, in, out);
    if (count == 3) return dotInRegisters<RowCount, 3>(strip, in, out);
    dotWithSeveralTokens(strip, in, count, out);
}

void dotPackedRowsHere(const codec::Matrix& matrix, int64_t firstRow, int64_t rows, Input in, int64_t count,
                       Output out) {
    // As in dotRows(), a row from each quarter at a time.
    const int64_t quarter = rows / 4;
    for (int64_t row = 0; row < quarter; ++row)
        dotStrip(Strip<4>(matrix, firstRow + row, quarter), in, count, {out.data + row, out.stride});
    for (int64_t row = 4 * quarter; row < rows; ++row)
        dotStrip(Strip<1>(matrix, firstRow + row, 1), in, count, {out.data + row, out.stride});
}

void widenPackedHere(const codec::Matrix& matrix, const Tile& tile, Output out) {
    for (int64_t row = 0; row < tile.rows; ++row) {
        RowReader reader(matrix, tile.row + row, tile.column);
        widenRun(reader, tile.column, tile.columns, tile.columns / blockWeights * blockBytes, out[row]);
    }
}

int64_t packBlocksHere(const uint16_t* weights, int64_t width, const uint8_t* table, uint8_t* blocks,
                       uint32_t* exceptions) {
    int64_t count = 0;
    for (int64_t column = 0; column < width; column += blockWeights, blocks += blockBytes) {
        uint8_t indices[2][halfWeights];
        for (int64_t half = 0; half < 2; ++half) {
            const int64_t first = column + half * halfWeights;
            if (splitHalf(weights + first, table, indices[half], blocks + halfWeights * (1 + half))) continue;
            for (int weight = 0; weight < halfWeights; ++weight) {
                const uint32_t high = weights[first + weight] >> 8;
                if (table[indices[half][codec::packedPlaceOf(weight)]] != high)
                    exceptions[count++] = static_cast<uint32_t>(first + weight) << 8 | high;
            }
        }
        for (int place = 0; place < halfWeights; ++place)
            blocks[place] = static_cast<uint8_t>(indices[0][place] | indices[1][place] << 4);
    }
    return count;
}

}  // namespace
}  // namespace layerlane::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
// NOLINTEND(modernize-avoid-c-arrays)

#if HWY_ONCE
namespace layerlane::simd {

HWY_EXPORT(dotPackedRowsHere);
HWY_EXPORT(widenPackedHere);
HWY_EXPORT(packBlocksHere);

void dotPackedRows(const codec::Matrix& matrix, int64_t firstRow, int64_t rows, Input in, int64_t count,
                   Output out) {
    HWY_DYNAMIC_DISPATCH(dotPackedRowsHere)(matrix, firstRow, rows, in, count, out);
}

void widenPacked(const codec::Matrix& matrix, const Tile& tile, Output out) {
    HWY_DYNAMIC_DISPATCH(widenPackedHere)(matrix, tile, out);
}

int64_t packBlocks(const uint16_t* weights, int64_t width, const uint8_t* table, uint8_t* blocks,
                   uint32_t* exceptions) {
    return HWY_DYNAMIC_DISPATCH(packBlocksHere)(weights, width, table, blocks, exceptions);
}

}  // namespace layerlane::simd
#endif
