#pragma once

#include "core/base/encoding.h"
#include "core/kernels/codecs/bits.h"

// The decoders of the encodings whose scales lie in planes of their own, one for each group of weights. A
// weight is (code - zero) × scale.
namespace layerlane::codec {

/// Some rows of an encoded matrix, as it is stored: if it is stored transposed, a row is an input.
struct Matrix {
    /// By PlaneRole. The values are those of these rows, and the other planes those of the whole matrix.
    Array<const Byte*, planeRoles> planes;
    int rows;
    int columns;
    /// Where these rows start in the whole matrix, and how many that has.
    int firstRow;
    int allRows;
    /// Encoding::scaleOffset. It differs for each matrix, so a card's kernel is not compiled for it.
    float scaleOffset;

    const Byte* operator[](PlaneRole role) const { return planes[static_cast<int>(role)]; }
};

/// Number `index` of an array of one of the types that have one number for each weight.
LAYERLANE_INLINE float numberAt(Codec type, const Byte* numbers, Index index) {
    switch (type) {
    case Codec::BFloat16:
        return floatOfBits(load16(numbers + 2 * index) << 16);
    case Codec::Float16:
        return loadHalf(numbers + 2 * index);
    case Codec::Int8:
        return floatOfCode(numbers[index] ^ 0x80U, 128);
    case Codec::Float8:
        return floatOfFloat8(numbers[index]);
    default:
        return floatOfBits(load<unsigned>(numbers + 4 * index));
    }
}

inline float floatAt(const Matrix& matrix, PlaneRole role, Index index) {
    return numberAt(Codec::Float32, matrix[role], index);
}

LAYERLANE_INLINE float storedScale(ScaleType type, const Matrix& matrix, Index index) {
    const Byte* scales = matrix[PlaneRole::Scales];
    switch (type) {
    case ScaleType::None:
        return 1;
    case ScaleType::Float32:
        return numberAt(Codec::Float32, scales, index);
    case ScaleType::BFloat16:
        return numberAt(Codec::BFloat16, scales, index);
    case ScaleType::Float16:
        return numberAt(Codec::Float16, scales, index);
    case ScaleType::Float8:
        return numberAt(Codec::Float8, scales, index);
    case ScaleType::PowerOfTwo:
        return floatOfBits(scales[index] == 0 ? 0x00400000U : unsigned{scales[index]} << 23);
    case ScaleType::Nested:
        break;
    }
    return productOf(floatAt(matrix, PlaneRole::ScaleTable, scales[index]),
                     floatAt(matrix, PlaneRole::OuterScales, index / 256)) +
           matrix.scaleOffset;
}

inline int groupCount(const Encoding& encoding, int inputs) {
    return encoding.groupInputs > 0 ? (inputs - 1) / encoding.groupInputs + 1 : 1;
}

/// Which of the groups of inputs this one is in.
LAYERLANE_INLINE int groupOf(const Encoding& encoding, const Matrix& matrix, int input, int inputs) {
    if (!encoding.hasGroupIndex) return encoding.groupInputs > 0 ? input / encoding.groupInputs : 0;
    // A damaged file must not lead outside the scales.
    const auto stated = load<unsigned>(matrix[PlaneRole::GroupIndex] + 4 * Index{input});
    return stated < static_cast<unsigned>(groupCount(encoding, inputs)) ? static_cast<int>(stated) : 0;
}

/// Whether the weights of a pack may have different scales, in a matrix that is not stored transposed.
inline bool scalesEachWeight(const Encoding& encoding) {
    return encoding.hasGroupIndex || encoding.groupInputs % packElements != 0;
}

struct Scaling {
    float scale;
    float zero;
};

/// Which of the stored scales a weight has, in a matrix that is not stored transposed.
LAYERLANE_INLINE Index scaleIndexOf(const Encoding& encoding, const Matrix& matrix, int row, int column,
                                    int group) {
    const int output = matrix.firstRow + row;
    if (encoding.codec == Codec::Table4)
        return (Index{output} * matrix.columns + column) / encoding.groupInputs;
    return Index{encoding.groupOutputs > 0 ? output / encoding.groupOutputs : 0} *
               groupCount(encoding, matrix.columns) +
           group;
}

/// Of one group of a row, whose stored scale has this index.
LAYERLANE_INLINE Scaling scalingOfGroup(const Encoding& encoding, const Matrix& matrix, int row, int group,
                                        Index index) {
    float scale = storedScale(encoding.scales, matrix, index);
    if (encoding.codec == Codec::Int8 && encoding.dialect == Dialect::Bitsandbytes) scale /= 127;
    if (encoding.hasGlobalScale) {
        const float global = floatAt(matrix, PlaneRole::GlobalScale, 0);
        scale = encoding.dialect == Dialect::CompressedTensors ? scale / global : scale * global;
    }
    if (encoding.codec != Codec::PackedIntegers) return {scale, 0};
    if (!encoding.hasZeros) return {scale, floatOfCode(1U << (encoding.bits - 1), 0)};
    // The zero points of neighbouring rows share a word.
    const int bit = (matrix.firstRow + row) * encoding.bits;
    const Index groups = groupCount(encoding, matrix.columns);
    const auto word = load<unsigned>(matrix[PlaneRole::Zeros] + 4 * (bit / 32 * groups + group));
    return {scale, floatOfCode(bitsOf(word, bit % 32, encoding.bits), 0)};
}

/// Of one weight.
LAYERLANE_INLINE Scaling scalingAt(const Encoding& encoding, const Matrix& matrix, int row, int column) {
    const int group = groupOf(encoding, matrix, column, matrix.columns);
    return scalingOfGroup(encoding, matrix, row, group, scaleIndexOf(encoding, matrix, row, column, group));
}

/// Field `index` of a run of fields of `bits` bits, which starts at the low bits of `words`.
LAYERLANE_INLINE unsigned fieldAt(const Byte* words, Index index, int bits) {
    return bitsOf(load<unsigned>(words + 4 * (index * bits / 32)), static_cast<int>(index * bits % 32), bits);
}

/// The E2M1 number with these four bits.
inline float floatOfFloat4(unsigned code) {
    const unsigned doubled = bitsOf(0xc8643210U, 4 * static_cast<int>(code & 7), 4);
    return floatOfBits(bitsOfFloat(floatOfCode(doubled, 0) / 2) | (code & 8) << 28);
}

/// One pack of a matrix that is not stored transposed, before its zero point and its scale are applied. Past
/// the end of a row, it has zeros.
LAYERLANE_INLINE Floats codesAt(const Encoding& encoding, const Matrix& matrix, int row, int column) {
    const Byte* values = matrix[PlaneRole::Values];
    const Index first = Index{row} * matrix.columns + column;
    Floats codes;
    if (isOneNumberEach(encoding.codec)) {
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i)
            codes[i] = column + i < matrix.columns ? numberAt(encoding.codec, values, first + i) : 0;
    } else if (encoding.codec == Codec::PackedIntegers && encoding.bits == 8) {
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i) codes[i] = floatOfCode(values[first + i], 0);
    } else {
        const auto word = load<unsigned>(values + first / 2);
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i) {
            const unsigned code = bitsOf(word, 4 * (encoding.codec == Codec::Table4 ? i ^ 1 : i), 4);
            codes[i] = encoding.codec == Codec::Table4         ? floatAt(matrix, PlaneRole::Table, code)
                       : encoding.codec == Codec::PackedFloat4 ? floatOfFloat4(code)
                                                               : floatOfCode(code, 0);
        }
    }
    return codes;
}

// GPTQ and AWQ are stored transposed, so a pack is one input's weights for eight outputs.

/// Where output `index` of a pack lies in a word. AWQ has the even ones first.
inline int placeInWord(const Encoding& encoding, int index) {
    return encoding.codec == Codec::Awq ? index / 2 + 4 * (index % 2) : index;
}

LAYERLANE_INLINE Scaling transposedScalingAt(const Encoding& encoding, const Matrix& matrix, int group,
                                             int column) {
    const Index index = Index{group} * matrix.columns + column;
    const float scale = storedScale(encoding.scales, matrix, index);
    if (!encoding.hasZeros) return {scale, floatOfCode(1U << (encoding.bits - 1), 0)};
    const int within = column % packElements;
    const unsigned zero =
        fieldAt(matrix[PlaneRole::Zeros], index - within + placeInWord(encoding, within), encoding.bits);
    return {scale,
            floatOfCode(bitsOf(encoding.dialect == Dialect::Gptq ? zero + 1 : zero, 0, encoding.bits), 0)};
}

LAYERLANE_INLINE Floats transposedCodesAt(const Encoding& encoding, const Matrix& matrix, int row,
                                          int column) {
    const Byte* values = matrix[PlaneRole::Values];
    Floats codes;
    if (encoding.codec == Codec::Awq) {
        const auto word = load<unsigned>(values + (Index{row} * matrix.columns + column) / 2);
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i)
            codes[i] = floatOfCode(bitsOf(word, 4 * placeInWord(encoding, i), 4), 0);
    } else {
        // A word of GPTQ's holds one output's weights for several inputs.
        const int bit = row * encoding.bits;
        const Byte* words = values + 4 * (Index{bit / 32} * matrix.columns + column);
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i)
            codes[i] = floatOfCode(bitsOf(load<unsigned>(words + 4 * Index{i}), bit % 32, encoding.bits), 0);
    }
    return codes;
}

}  // namespace layerlane::codec
