#pragma once

#include "core/base/encoding.h"
#include "core/kernels/codecs/gguf_lattices.h"

// The decoders of GGUF's types. Each takes a block, and the number of a pack within it. The comment above
// each lists the block's fields, with their sizes in bytes.
namespace layerlane::codec {

// Offsets within a block are small, and a card is quicker with 32 bits.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)

/// IQ4's sixteen values, each plus 128.
constexpr ByteTable iq4Values{0x766a5d4f3f2d1801ULL, 0xf1d9c5b5a6998d81ULL};
/// Twice each E2M1 number, plus 12.
constexpr ByteTable float4Values{0x181412100f0e0d0cULL, 0x00040608090a0b0cULL};

/// One pack of 32 codes in 16 bytes, whose low halves hold the first 16.
template <typename Piece = unsigned short>
Bits64 nibblesOf(const Byte* bytes, int pack) {
    return fieldsOf(load<Bits64, Piece>(bytes + 8 * (pack % 2)), 4 * (pack / 2), 4);
}

/// One pack of 256 fields of `bits` bits. Each run of 32 bytes holds several runs of 32 fields, from its low
/// bits up.
template <typename Piece = unsigned short>
Bits64 stripedFields(const Byte* bytes, int pack, int bits) {
    const int run = pack / 4 * bits;
    return fieldsOf(load<Bits64, Piece>(bytes + 32 * (run / 8) + 8 * (pack % 4)), run % 8, bits);
}

/// Scale 2, codes 16.
LAYERLANE_INLINE Quants unpackQ40(const Byte* block, int pack) {
    return {nibblesOf(block + 2, pack), loadHalf(block), 8};
}

/// Scale 2, offset 2, codes 16.
LAYERLANE_INLINE Quants unpackQ41(const Byte* block, int pack) {
    return {nibblesOf(block + 4, pack), loadHalf(block), 0, -loadHalf(block + 2)};
}

/// Scale 2, fifth bits 4, low bits 16.
LAYERLANE_INLINE Quants unpackQ50(const Byte* block, int pack) {
    return {nibblesOf(block + 6, pack) | bytesOfBits(block[2 + pack]) << 4, loadHalf(block), 16};
}

/// Scale 2, offset 2, fifth bits 4, low bits 16.
LAYERLANE_INLINE Quants unpackQ51(const Byte* block, int pack) {
    return {nibblesOf(block + 8, pack) | bytesOfBits(block[4 + pack]) << 4, loadHalf(block), 0,
            -loadHalf(block + 2)};
}

/// Scale 2, signed codes 32.
LAYERLANE_INLINE Quants unpackQ80(const Byte* block, int pack) {
    return {load<Bits64, unsigned short>(block + 2 + 8 * pack) ^ 0x80 * eachByte, loadHalf(block), 128};
}

/// A scale and a minimum of 4 bits for each 16 weights 16, codes 64, the scales' scale 2, the minima's 2.
LAYERLANE_INLINE Quants unpackQ2K(const Byte* block, int pack) {
    const unsigned both = block[pack / 2];
    return {stripedFields<unsigned>(block + 16, pack, 2), loadHalf(block + 80) * floatOfCode(both & 15, 0), 0,
            loadHalf(block + 82) * floatOfCode(both >> 4, 0)};
}

/// Third bits 32, low bits 64, the low 4 bits of a scale for each 16 weights 8, their high 2 bits 4, scale 2.
LAYERLANE_INLINE Quants unpackQ3K(const Byte* block, int pack) {
    const int group = pack / 2;
    const unsigned scale = bitsOf(block[96 + group % 8], 4 * (group / 8), 4) |
                           bitsOf(block[104 + group % 4], 2 * (group / 4), 2) << 4;
    return {stripedFields(block + 32, pack, 2) | stripedFields(block, pack, 1) << 2,
            loadHalf(block + 108) * floatOfCode(scale, 32), 4};
}

/// The 6-bit scales and minima of Q4_K's or Q5_K's eight runs of 32 weights, one in each byte.
struct RunScales {
    Bits64 scales;
    Bits64 minima;
};

/// The first four of each have a byte to themselves, whose top two bits belong to one of the last four.
inline RunScales runScalesOf(const Byte* block) {
    const auto first = load<Bits64, unsigned>(block + 4);
    const Bits64 last = load<unsigned>(block + 12);
    const Bits64 early = fieldsOf(first, 0, 6);
    const Bits64 late = fieldsOf(last | last >> 4 << 32, 0, 4) | fieldsOf(first, 6, 2) << 4;
    return {(early & 0xffffffffU) | late << 32, early >> 32 | late >> 32 << 32};
}

LAYERLANE_INLINE Quants withRunScales(Bits64 codes, const Byte* block, int pack) {
    const RunScales runs = runScalesOf(block);
    const auto own = [pack](Bits64 all) { return floatOfCode(static_cast<Byte>(all >> 8 * (pack / 4)), 0); };
    return {codes, loadHalf(block) * own(runs.scales), 0, loadHalf(block + 2) * own(runs.minima)};
}

/// The scales' scale 2, the minima's 2, scales and minima 12, codes 128.
LAYERLANE_INLINE Quants unpackQ4K(const Byte* block, int pack) {
    return withRunScales(stripedFields<Bits64>(block + 16, pack, 4), block, pack);
}

/// As Q4_K, with 32 bytes of fifth bits before the codes.
LAYERLANE_INLINE Quants unpackQ5K(const Byte* block, int pack) {
    return withRunScales(
        stripedFields<Bits64>(block + 48, pack, 4) | stripedFields<Bits64>(block + 16, pack, 1) << 4, block,
        pack);
}

/// Low 4 bits 128, high 2 bits 64, a signed scale for each 16 weights 16, scale 2.
LAYERLANE_INLINE Quants unpackQ6K(const Byte* block, int pack) {
    const auto low = load<Bits64, unsigned short>(block + 64 * (pack / 16) + 8 * (pack % 8));
    return {fieldsOf(low, 4 * (pack / 8 % 2), 4) | stripedFields(block + 128, pack, 2) << 4,
            loadHalf(block + 208) * floatOfCode(block[192 + pack / 2] ^ 0x80U, 128), 32};
}

/// Scale 2, indices 16.
template <LookUp lookUp>
LAYERLANE_INLINE Quants unpackIq4Nl(const Byte* block, int pack) {
    return {lookUp(nibblesOf(block + 2, pack), iq4Values), loadHalf(block), 128};
}

/// Scale 2, the high 2 bits of a scale for each 32 weights 2, their low 4 bits 4, indices 128.
template <LookUp lookUp>
LAYERLANE_INLINE Quants unpackIq4Xs(const Byte* block, int pack) {
    const int run = pack / 4;
    const unsigned scale =
        bitsOf(load<unsigned>(block + 4), 4 * run, 4) | bitsOf(load16(block + 2), 2 * run, 2) << 4;
    return {lookUp(nibblesOf<Bits64>(block + 8 + 16 * run, pack % 4), iq4Values),
            loadHalf(block) * floatOfCode(scale, 32), 128};
}

/// Half of 2^(exponent - 127), which makes up for the doubled values.
inline float halfPowerOfTwo(unsigned exponent) {
    return floatOfBits(exponent < 2 ? 0x00200000U << exponent : (exponent - 1) << 23);
}

/// Exponent 1, E2M1 numbers 16.
template <LookUp lookUp>
LAYERLANE_INLINE Quants unpackMxfp4(const Byte* block, int pack) {
    return {lookUp(nibblesOf<Byte>(block + 1, pack), float4Values), halfPowerOfTwo(block[0]), 12};
}

/// An unsigned E4M3 scale for each 16 weights 4, E2M1 numbers 32.
template <LookUp lookUp>
LAYERLANE_INLINE Quants unpackNvfp4(const Byte* block, int pack) {
    const unsigned scale = block[pack / 2];
    // The bits that E4M3 keeps for NaN mean 0 here, or 480 beside the unused sign.
    const float number = scale == 0x7f ? 0 : scale == 0xff ? 480 : floatOfFloat8(scale & 0x7fU);
    const auto bytes = load<Bits64, unsigned>(block + 4 + 8 * (pack / 2));
    return {lookUp(fieldsOf(bytes, 4 * (pack % 2), 4), float4Values), number / 2, 12};
}

/// Five digits in base 3 to a byte 32 and 16, four to a byte 4, scale 2. A byte is a fraction of 256.
LAYERLANE_INLINE Quants unpackTq10(const Byte* block, int pack) {
    Bits64 codes = 0;
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i) {
        const int weight = packElements * pack + i;
        const int run = weight < 160 ? 32 : weight < 240 ? 16 : 4;
        const int within = weight - (weight < 160 ? 0 : weight < 240 ? 160 : 240);
        const unsigned byte = block[(weight < 160 ? 0 : weight < 240 ? 32 : 48) + within % run];
        const auto powerOfThree = static_cast<Byte>(0x511b090301ULL >> 8 * (within / run));
        codes |= Bits64{(byte * powerOfThree & 0xffU) * 3 >> 8} << 8 * i;
    }
    return {codes, loadHalf(block + 52), 1};
}

/// Codes 64, scale 2.
LAYERLANE_INLINE Quants unpackTq20(const Byte* block, int pack) {
    return {stripedFields(block, pack, 2), loadHalf(block + 64), 1};
}

/// The pack that starts at `column` of a row in one of GGUF's types.
template <LookUp lookUp = lookedUp>
LAYERLANE_INLINE Quants unpackBlocks(Codec codec, const Byte* row, int column) {
    const BlockSize size = blockOf(codec);
    const auto place = static_cast<unsigned>(column);
    const Byte* block = row + place / size.weights * size.bytes;
    const auto pack = static_cast<int>(place % size.weights / packElements);
    switch (codec) {
        // clang-format off
    case Codec::Q4_0: return unpackQ40(block, pack);
    case Codec::Q4_1: return unpackQ41(block, pack);
    case Codec::Q5_0: return unpackQ50(block, pack);
    case Codec::Q5_1: return unpackQ51(block, pack);
    case Codec::Q8_0: return unpackQ80(block, pack);
    case Codec::Q2_K: return unpackQ2K(block, pack);
    case Codec::Q3_K: return unpackQ3K(block, pack);
    case Codec::Q4_K: return unpackQ4K(block, pack);
    case Codec::Q5_K: return unpackQ5K(block, pack);
    case Codec::Q6_K: return unpackQ6K(block, pack);
    case Codec::IQ1_S: return unpackIq1S(block, pack);
    case Codec::IQ1_M: return unpackIq1M(block, pack);
    case Codec::IQ2_XXS: return unpackIq2Xxs(block, pack);
    case Codec::IQ2_XS: return unpackIq2Xs(block, pack);
    case Codec::IQ2_S: return unpackIq2S(block, pack);
    case Codec::IQ3_XXS: return unpackIq3Xxs(block, pack);
    case Codec::IQ3_S: return unpackIq3S(block, pack);
    case Codec::IQ4_NL: return unpackIq4Nl<lookUp>(block, pack);
    case Codec::IQ4_XS: return unpackIq4Xs<lookUp>(block, pack);
    case Codec::TQ1_0: return unpackTq10(block, pack);
    case Codec::TQ2_0: return unpackTq20(block, pack);
    case Codec::MXFP4: return unpackMxfp4<lookUp>(block, pack);
    default: return unpackNvfp4<lookUp>(block, pack);
        // clang-format on
    }
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

}  // namespace layerlane::codec
