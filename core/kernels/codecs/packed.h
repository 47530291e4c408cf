#pragma once

#include "core/kernels/codecs/grouped.h"

// bfloat16 in about 12 bits, without loss. A weight's high byte, which is its sign and most of its exponent,
// nearly always has one of 16 values in a row. So it is stored as a 4-bit index into the row's table of
// those. The low byte is stored as it is.
//
// A row is its table of 16 bytes, the number of its first exception, how many it has, and then its blocks. A
// block of 64 weights is 32 bytes of indices, those of the first 32 weights in the low halves, and then 64
// low bytes. An exception is a word with a column in its upper 24 bits and the true high byte below. Those of
// a row lie together, in the order of their columns.
namespace layerlane::codec {

constexpr int packedTableSize = 16;
constexpr int packedBlockWeights = blockOf(Codec::PackedBFloat16).weights;
constexpr int packedBlockBytes = blockOf(Codec::PackedBFloat16).bytes;
constexpr int packedHalfWeights = packedBlockWeights / 2;

/// Which of 32 bytes belongs to each of 32 weights. In this order, interleaving the low and high bytes within
/// 128-bit lanes, as vector units do, leaves the weights in the order of their columns.
constexpr int packedPlaceOf(int weight) {
    return weight / 4 % 2 * 16 + weight / 16 * 8 + weight % 4 * 2 + weight / 8 % 2;
}

struct PackedRow {
    const Byte* table;
    const Byte* exceptions;
    int exceptionCount;

    const Byte* blockAt(int column) const {
        return table + packedHeaderBytes + Index{column} / packedBlockWeights * packedBlockBytes;
    }
    unsigned exception(int number) const { return load<unsigned>(exceptions + Index{4} * number); }
    int columnOfException(int number) const { return static_cast<int>(exception(number) >> 8); }
};

LAYERLANE_INLINE PackedRow packedRowOf(const Matrix& matrix, int row) {
    const Byte* start = matrix[PlaneRole::Values] + row * packedRowBytes(matrix.columns);
    const auto first = load<unsigned>(start + packedTableSize);
    const auto count = load<unsigned>(start + packedTableSize + 4);
    // A damaged copy on the disk must not lead outside the plane.
    const bool isSound = Index{first} + count <= packedExceptionRoom(Index{matrix.allRows} * matrix.columns);
    return {start, matrix[PlaneRole::Exceptions] + (isSound ? Index{4} * first : 0),
            isSound ? static_cast<int>(count) : 0};
}

/// A decoded weight with the high byte that its exception gives it.
inline float withException(float weight, unsigned exception) {
    return floatOfBits((bitsOfFloat(weight) & 0x00ff0000U) | exception << 24);
}

LAYERLANE_INLINE Floats unpackBFloat16(const PackedRow& row, int column) {
    const Byte* block = row.blockAt(column);
    const int half = column / packedHalfWeights % 2;
    Floats values;
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i) {
        const int place = packedPlaceOf(column % packedHalfWeights + i);
        const unsigned high = row.table[block[place] >> (4 * half) & 15];
        values[i] = floatOfBits(high << 24 | unsigned{block[packedHalfWeights * (1 + half) + place]} << 16);
    }
    for (int number = 0; number < row.exceptionCount; ++number) {
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i) {
            if (row.columnOfException(number) == column + i)
                values[i] = withException(values[i], row.exception(number));
        }
    }
    return values;
}

}  // namespace layerlane::codec
