#pragma once

#include "core/kernels/cuda/source/numbers.h"

// Decoding weights in few of a card's instructions. These give the very numbers that the codecs give, and
// leave to them whatever they have no shorter way for.
namespace layerlane::gpu {

using codec::Bits64;
using codec::Byte;
using codec::Matrix;

inline unsigned lowWord(Bits64 bits) {
    return static_cast<unsigned>(bits);
}

inline unsigned highWord(Bits64 bits) {
    return static_cast<unsigned>(bits >> 32);
}

inline Bits64 joinedWords(unsigned low, unsigned high) {
    return Bits64{high} << 32 | low;
}

/// Replaces each of four bytes, which must be below 16, by the table's entry.
inline unsigned pickedFrom(codec::ByteTable table, unsigned indices) {
    const unsigned places = indices & 0x07070707U;
    const unsigned selector = bytesPicked(places | places >> 4, 0, 0x20);
    const unsigned isHigh = (indices >> 3 & 0x01010101U) * 0xffU;
    return (bytesPicked(lowWord(table.low), highWord(table.low), selector) & ~isHigh) |
           (bytesPicked(lowWord(table.high), highWord(table.high), selector) & isHigh);
}

inline Bits64 lookedUpByPicking(Bits64 indices, codec::ByteTable table) {
    return joinedWords(pickedFrom(table, lowWord(indices)), pickedFrom(table, highWord(indices)));
}

LAYERLANE_INLINE Floats valuesOf(const codec::Quants& quants) {
    Floats values;
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i) {
        const unsigned word = i < 4 ? lowWord(quants.codes) : highWord(quants.codes);
        values[i] =
            fmaf(quants.scale, floatOfByte(word, i % 4, static_cast<float>(quants.zero)), -quants.minimum);
    }
    return values;
}

// Plain numbers and packed bfloat16 are read in words first, and decoded later.

inline bool isReadInWords(const Encoding& encoding) {
    return encoding.codec == Codec::PackedBFloat16 ||
           (isOneNumberEach(encoding.codec) && !codec::scalesEachWeight(encoding));
}

/// What is read once for a whole row.
struct WordRow {
    int number;
    /// These are for a packed row.
    codec::PackedRow packed;
    codec::ByteTable table;
};

LAYERLANE_INLINE WordRow wordRowOf(const Variant& variant, const Matrix& matrix, int row) {
    if (variant.weights.codec != Codec::PackedBFloat16) return {row};
    const codec::PackedRow packed = codec::packedRowOf(matrix, row);
    return {row, packed, {codec::load<Bits64>(packed.table), codec::load<Bits64>(packed.table + 8)}};
}

/// Of a packed row it gives the indices and then the low bytes, each mixed with those of a neighbouring pack.
LAYERLANE_INLINE Packed readWeights(const Variant& variant, const Matrix& matrix, const WordRow& row,
                                    int column) {
    if (variant.weights.codec != Codec::PackedBFloat16) {
        return readPack(variant.weights.codec, matrix[PlaneRole::Values],
                        Index{row.number} * matrix.columns + column, variant.isAligned,
                        matrix.columns - column);
    }
    const auto place = static_cast<unsigned>(column);
    const Byte* indices =
        row.packed.table +
        (packedHeaderBytes + place / codec::packedBlockWeights * codec::packedBlockBytes + (place & 16U) / 2);
    const Byte* lowBytes = indices + codec::packedHalfWeights + (place & codec::packedHalfWeights);
    Packed words;
    LAYERLANE_UNROLL
    for (int part = 0; part < 4; ++part) {
        const auto bytes = codec::load<Bits64>((part < 2 ? indices : lowBytes) + (part % 2 == 0 ? 0 : 16));
        words[2 * part] = lowWord(bytes);
        words[2 * part + 1] = highWord(bytes);
    }
    return words;
}

LAYERLANE_INLINE Floats unpacked(const codec::PackedRow& row, codec::ByteTable table, int column,
                                 const Packed& words) {
    const unsigned ownBytes = (column & packElements) == 0 ? 0x6420 : 0x7531;
    const int shift = (column & codec::packedHalfWeights) == 0 ? 0 : 4;
    Packed pairs{};
    LAYERLANE_UNROLL
    for (int word = 0; word < 4; word += 2) {
        const unsigned indices = bytesPicked(words[word], words[word + 1], ownBytes) >> shift & 0x0f0f0f0fU;
        const unsigned high = pickedFrom(table, indices);
        const unsigned low = bytesPicked(words[4 + word], words[5 + word], ownBytes);
        pairs[word] = bytesPicked(low, high, 0x5140);
        pairs[word + 1] = bytesPicked(low, high, 0x7362);
    }
    Floats values = decode(Codec::BFloat16, pairs);
    LAYERLANE_KEEP_ROLLED
    for (int number = 0; number < row.exceptionCount; ++number) {
        const int within = row.columnOfException(number) - column;
        if (within < 0 || within >= packElements) continue;
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i) {
            if (i == within) values[i] = codec::withException(values[i], row.exception(number));
        }
    }
    return values;
}

/// What readWeights() gave, without any scale.
LAYERLANE_INLINE Floats decodeWords(const Variant& variant, const WordRow& row, int column,
                                    const Packed& words) {
    return variant.weights.codec == Codec::PackedBFloat16 ? unpacked(row.packed, row.table, column, words)
                                                          : decode(variant.weights.codec, words);
}

/// The true values of a pack in any other encoding.
LAYERLANE_INLINE Floats decodeCodes(const Encoding& encoding, const Matrix& matrix, int row, int column) {
    const Byte* values = matrix[PlaneRole::Values];
    if (isGgufBlocks(encoding.codec) && !encoding.hasGlobalScale) {
        const Byte* blocks = values + row * codec::rowBytesOf(encoding.codec, matrix.columns);
        return valuesOf(codec::unpackBlocks<lookedUpByPicking>(encoding.codec, blocks, column));
    }
    if (encoding.codec != Codec::PackedFloat4 || codec::scalesEachWeight(encoding))
        return codec::decodePack(encoding, matrix, row, column);
    const auto word = codec::load<unsigned>(values + Index{row} * (matrix.columns / 2) + column / 2);
    const unsigned even = word & 0x0f0f0f0fU;
    const unsigned odd = word >> 4 & 0x0f0f0f0fU;
    const Bits64 codes = joinedWords(bytesPicked(even, odd, 0x5140), bytesPicked(even, odd, 0x7362));
    return valuesOf({lookedUpByPicking(codes, codec::float4Values),
                     codec::scalingAt(encoding, matrix, row, column).scale / 2, 12});
}

// A thread takes four packs of such a row at once, which are chosen to share their bytes or their scale.

constexpr int sharePacks = 4;
constexpr int shareWeights = sharePacks * packElements;
using Share = Array<Floats, sharePacks>;

inline bool hasRunScales(Codec codec) {
    return codec == Codec::Q4_K || codec == Codec::Q5_K;
}

inline int columnInShare(Codec codec, unsigned share, unsigned pack) {
    return static_cast<int>(hasRunScales(codec)
                                ? share / 2 * 64 + share % 2 * 16 + pack / 2 * 32 + pack % 2 * 8
                            : codec == Codec::Q6_K ? share / 4 * 128 + share % 4 * 8 + pack * 32
                                                   : share * 32 + pack * 8);
}

/// Q4_K and Q5_K, as gguf_blocks.h describes them, in two or three reads of 16 bytes.
LAYERLANE_INLINE Share decodeRunPair(const Variant& variant, const Byte* row, unsigned share) {
    const Codec type = variant.weights.codec;
    const bool hasFifthBits = type == Codec::Q5_K;
    const Byte* block = row + Index{share / 8} * blockOf(type).bytes;
    const auto wordsAt = [&](unsigned offset) {
        return readPack(Codec::Float16, block + offset, 0, variant.isAligned, packElements);
    };
    const Packed header = wordsAt(0);
    const Packed codes = wordsAt((hasFifthBits ? 48 : 16) + share % 8 * 16);
    const Packed fifthBits = hasFifthBits ? wordsAt(16 + share % 2 * 16) : Packed{};
    const unsigned pair = share / 2 % 4;
    // Two 6-bit numbers, one in each byte: the pair's scales or its minima.
    const auto sixBits = [&](unsigned early, unsigned late) {
        const unsigned shift = pair % 2 * 16;
        return pair < 2 ? early >> shift & 0x3f3fU
                        : (late >> shift & 0x0f0fU) | (early >> shift & 0xc0c0U) >> 2;
    };
    const unsigned scales = sixBits(header[1], header[3]);
    const unsigned minima = sixBits(header[2], header[3] >> 4);
    Share values;
    LAYERLANE_UNROLL
    for (int pack = 0; pack < sharePacks; ++pack) {
        const int run = pack / 2;
        const auto fields = [&](int word) {
            return (codes[word] >> 4 * run & 0x0f0f0f0fU) |
                   (fifthBits[word] >> (2 * pair + run) & 0x01010101U) << 4;
        };
        values[pack] = valuesOf({joinedWords(fields(pack % 2 * 2), fields(pack % 2 * 2 + 1)),
                                 floatOfHalf(header[0]) * floatOfByte(scales, run, 0), 0,
                                 floatOfHalf(header[0] >> 16) * floatOfByte(minima, run, 0)});
    }
    return values;
}

/// Q6_K, whose eight bytes of high bits serve four packs, as do two times eight of its low bits.
LAYERLANE_INLINE Share decodeQ6KStripes(const Byte* row, unsigned share) {
    const Byte* block = row + Index{share / 8} * blockOf(Codec::Q6_K).bytes;
    const Index half = share / 4 % 2;
    const Index first = Index{share % 4} * 8;
    const auto bytesAt = [&](Index offset) {
        return codec::load<Bits64, unsigned short>(block + first + offset);
    };
    const Array<Bits64, 2> low{{bytesAt(64 * half), bytesAt(64 * half + 32)}};
    const Bits64 high = bytesAt(128 + 32 * half);
    const Byte* scales = block + 192 + 8 * half + first / 16;
    Share values;
    LAYERLANE_UNROLL
    for (int pack = 0; pack < sharePacks; ++pack) {
        values[pack] = valuesOf(
            {codec::fieldsOf(low[pack % 2], pack / 2 * 4, 4) | codec::fieldsOf(high, 2 * pack, 2) << 4,
             codec::loadHalf(block + 208) * floatOfByte(scales[Index{2} * pack] ^ 0x80U, 0, 128), 32});
    }
    return values;
}

/// Packs past the end of the row are zeros.
LAYERLANE_INLINE Share decodeShare(const Variant& variant, const Matrix& matrix, int row, unsigned share) {
    const Codec type = variant.weights.codec;
    if ((hasRunScales(type) || type == Codec::Q6_K) && !variant.weights.hasGlobalScale) {
        const Byte* blocks = matrix[PlaneRole::Values] + row * codec::rowBytesOf(type, matrix.columns);
        return hasRunScales(type) ? decodeRunPair(variant, blocks, share) : decodeQ6KStripes(blocks, share);
    }
    Share values{};
    LAYERLANE_UNROLL
    for (int pack = 0; pack < sharePacks; ++pack) {
        const int column = columnInShare(type, share, pack);
        if (variant.isAligned || column < matrix.columns)
            values[pack] = decodeCodes(variant.weights, matrix, row, column);
    }
    return values;
}

}  // namespace layerlane::gpu
