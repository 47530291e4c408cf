#pragma once

#include "core/kernels/codecs/gguf_codebooks.h"
#include "core/kernels/codecs/quants.h"

// The decoders of GGUF's IQ1, IQ2 and IQ3 types, which choose each pack, or each half of one, from a
// codebook. The comment above each lists the block's fields, with their sizes in bytes.
namespace layerlane::codec {

// Offsets within a block are small, and a card is quicker with 32 bits.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)

/// Negates the magnitudes whose bits are set in `signs`.
inline Quants withSigns(Bits64 magnitudes, unsigned signs, float scale) {
    const Bits64 negative = bytesOfBits(signs) * 0xffU;
    return {64 * eachByte + (magnitudes & ~negative) - (magnitudes & negative), scale, 64};
}

/// Adds the eighth sign to seven, so that an even number are set.
inline unsigned withParity(unsigned signs) {
    return signs | bitsOf(0x6996U, static_cast<int>((signs ^ signs >> 4) & 15), 1) << 7;
}

/// The block's scale times 2 × `code` + 1.
inline float oddMultiple(float scale, unsigned code) {
    return scale * floatOfCode(2 * code + 1, 0);
}

/// Values of -1, 0 and 1, all moved up or down by an eighth.
inline Quants shiftedTernary(unsigned index, bool movesDown, float scale) {
    return {8 * iq1Grid[index] + (movesDown ? 0 : 2 * eachByte), scale / 8, 9};
}

/// Scale 2, indices 32, and for each 32 weights a word of four indices' high 3 bits, a scale and the
/// shift 16.
LAYERLANE_INLINE Quants unpackIq1S(const Byte* block, int pack) {
    const unsigned word = load16(block + 34 + 2 * (pack / 4));
    return shiftedTernary(block[2 + pack] | bitsOf(word, 3 * (pack % 4), 3) << 8, word >> 15 != 0,
                          oddMultiple(loadHalf(block), bitsOf(word, 12, 3)));
}

/// Indices 32, their high 3 bits and shifts 16, and four words 8. Each word has four scales of 3 bits, and a
/// quarter of the block's scale.
LAYERLANE_INLINE Quants unpackIq1M(const Byte* block, int pack) {
    const unsigned high = bitsOf(block[32 + pack / 2], 4 * (pack % 2), 4);
    unsigned scale = 0;
    LAYERLANE_UNROLL
    for (int word = 0; word < 4; ++word) scale |= bitsOf(block[49 + 2 * word], 4, 4) << 4 * word;
    const unsigned own = bitsOf(load16(block + 48 + 2 * (pack / 8)), 3 * (pack / 2 % 4), 3);
    return shiftedTernary(block[pack] | (high & 7) << 8, high >= 8, oddMultiple(floatOfHalf(scale), own));
}

/// Scale 2, and for each 32 weights four indices and a word of 4 × 7 signs and a scale 64.
LAYERLANE_INLINE Quants unpackIq2Xxs(const Byte* block, int pack) {
    const Byte* run = block + 2 + 8 * (pack / 4);
    const auto word = load<unsigned, unsigned short>(run + 4);
    return withSigns(iq2xxsGrid[run[pack % 4]], withParity(bitsOf(word, 7 * (pack % 4), 7)),
                     oddMultiple(loadHalf(block), word >> 28) / 8);
}

/// Scale 2, words of an index and 7 signs 64, a scale for each 16 weights 8.
LAYERLANE_INLINE Quants unpackIq2Xs(const Byte* block, int pack) {
    const unsigned word = load16(block + 2 + 2 * pack);
    return withSigns(iq2xsGrid[word & 511], withParity(word >> 9),
                     oddMultiple(loadHalf(block), bitsOf(block[66 + pack / 4], 4 * (pack / 2 % 2), 4)) / 8);
}

/// Scale 2, indices 32, signs 32, the indices' high 2 bits 8, a scale for each 16 weights 8.
LAYERLANE_INLINE Quants unpackIq2S(const Byte* block, int pack) {
    const unsigned index = block[2 + pack] | bitsOf(block[66 + pack / 4], 2 * (pack % 4), 2) << 8;
    return withSigns(iq2sGrid[index], block[34 + pack],
                     oddMultiple(loadHalf(block), bitsOf(block[74 + pack / 4], 4 * (pack / 2 % 2), 4)) / 8);
}

/// Scale 2, indices 64, and for each 32 weights a word of 4 × 7 signs and a scale 32.
LAYERLANE_INLINE Quants unpackIq3Xxs(const Byte* block, int pack) {
    const auto word = load<unsigned, unsigned short>(block + 66 + 4 * (pack / 4));
    return withSigns(iq3xxsGrid[block[2 + 2 * pack]] | Bits64{iq3xxsGrid[block[3 + 2 * pack]]} << 32,
                     withParity(bitsOf(word, 7 * (pack % 4), 7)),
                     oddMultiple(loadHalf(block), word >> 28) / 4);
}

/// Scale 2, indices 64, their ninth bits 8, signs 32, a scale for each 32 weights 4.
LAYERLANE_INLINE Quants unpackIq3S(const Byte* block, int pack) {
    const unsigned ninth = bitsOf(block[66 + pack / 4], 2 * (pack % 4), 2);
    const unsigned first = iq3sGrid[block[2 + 2 * pack] | (ninth & 1) << 8];
    const Bits64 second = iq3sGrid[block[3 + 2 * pack] | (ninth & 2) << 7];
    return withSigns(first | second << 32, block[74 + pack],
                     oddMultiple(loadHalf(block), bitsOf(block[106 + pack / 8], 4 * (pack / 4 % 2), 4)));
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

}  // namespace layerlane::codec
