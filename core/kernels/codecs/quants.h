#pragma once

#include "core/kernels/codecs/bits.h"

// The form that every one of GGUF's types is decoded by way of: small whole numbers, and a scale.
namespace layerlane::codec {

/// One pack. Weight i is scale × (byte i of `codes` - zero) - minimum. The two packs of an aligned run of 16
/// weights have the same scale, zero and minimum.
struct Quants {
    Bits64 codes;
    float scale;
    int zero = 0;
    float minimum = 0;
};

/// Multiplying by this puts a number into each byte.
constexpr Bits64 eachByte = 0x0101010101010101ULL;

/// `count` bits of each of eight bytes, from bit `first` up.
inline Bits64 fieldsOf(Bits64 bytes, int first, int count) {
    return bytes >> first & ((1U << count) - 1) * eachByte;
}

/// Byte i is bit i of `bits`.
inline Bits64 bytesOfBits(unsigned bits) {
    return fieldsOf(((bits & 0xffU) * eachByte & 0x8040201008040201ULL) + 0x7f * eachByte, 7, 1);
}

/// Sixteen bytes, the first in the lowest byte of `low`.
struct ByteTable {
    Bits64 low;
    Bits64 high;
};

/// Replaces each byte, which must be below 16, by the table's entry.
inline Bits64 lookedUp(Bits64 indices, ByteTable table) {
    Bits64 entries = 0;
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i) {
        const auto index = static_cast<unsigned>(indices >> 8 * i);
        entries |= (((index & 8) != 0 ? table.high : table.low) >> 8 * (index & 7) & 0xffU) << 8 * i;
    }
    return entries;
}

/// A card has a quicker way to do that.
using LookUp = Bits64 (*)(Bits64, ByteTable);

LAYERLANE_INLINE Floats floatsOf(const Quants& quants) {
    const Array<unsigned, 2> words{
        {static_cast<unsigned>(quants.codes), static_cast<unsigned>(quants.codes >> 32)}};
    Floats values;
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i) {
        const unsigned code = (i < 4 ? words[0] : words[1]) >> 8 * (i % 4) & 0xffU;
        values[i] = quants.scale * floatOfCode(code, static_cast<float>(quants.zero)) - quants.minimum;
    }
    return values;
}

}  // namespace layerlane::codec
