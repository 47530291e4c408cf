#pragma once

// The decoders in this folder are compiled twice: into the program for the CPU, and by NVRTC for a card.
// NVRTC has no standard library, so they include only each other. This file has all that differs between the
// two.

#ifdef __CUDACC_RTC__
#define LAYERLANE_UNROLL _Pragma("unroll")
#define LAYERLANE_KEEP_ROLLED _Pragma("unroll 1")
#define LAYERLANE_INLINE __forceinline__
#define LAYERLANE_TABLE __device__ const
#else
#include <bit>
#include <cstring>

#define LAYERLANE_UNROLL
#define LAYERLANE_KEEP_ROLLED
// A decoder is inlined where its codec is a constant, which leaves only that codec's branch.
#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define LAYERLANE_INLINE [[gnu::always_inline]] inline
#else
#define LAYERLANE_INLINE inline
#endif
#define LAYERLANE_TABLE inline constexpr
#endif

namespace layerlane::codec {

using Byte = unsigned char;
using Bits64 = unsigned long long;
using Index = long long;

template <typename Item, int count, int alignment = alignof(Item)>
struct alignas(alignment) Array {
    Item items[count];  // NOLINT(modernize-avoid-c-arrays): NVRTC has no std::array

    Item& operator[](int index) { return items[index]; }
    const Item& operator[](int index) const { return items[index]; }
};

/// Weights are decoded in packs of this many neighbours.
constexpr int packElements = 8;
using Floats = Array<float, packElements>;

#ifdef __CUDACC_RTC__

inline float floatOfBits(unsigned bits) {
    return __uint_as_float(bits);
}

inline unsigned bitsOfFloat(float value) {
    return __float_as_uint(value);
}

inline float floatOfHalf(unsigned bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<unsigned short>(bits)));
    return value;
}

inline float productOf(float first, float second) {
    return __fmul_rn(first, second);
}

template <typename Number, typename Piece = Number>
Number load(const Byte* from) {
    Number number = 0;
    LAYERLANE_UNROLL
    for (unsigned i = 0; i < sizeof(Number) / sizeof(Piece); ++i)
        number |= Number{reinterpret_cast<const Piece*>(from)[i]} << (8 * sizeof(Piece) * i);
    return number;
}

#else

inline float floatOfBits(unsigned bits) {
    return std::bit_cast<float>(bits);
}

inline unsigned bitsOfFloat(float value) {
    return std::bit_cast<unsigned>(value);
}

/// The float16 in the low 16 bits.
inline float floatOfHalf(unsigned bits) {
    const unsigned magnitude = bits & 0x7fffU;
    const unsigned bias = magnitude >= 0x7c00U ? 224 : 112;
    const float value = magnitude < 0x400U ? static_cast<float>(magnitude) * 0x1p-24F
                                           : floatOfBits((magnitude << 13) + (bias << 23));
    return floatOfBits(bitsOfFloat(value) | (bits & 0x8000U) << 16);
}

/// A product that is rounded by itself, where a compiler would fuse it with a sum that follows.
inline float productOf(float first, float second) {
    const volatile float product = first * second;
    return product;
}

/// Reads an unsigned little-endian number. A card reads it in pieces of the second type, to whose size
/// `from` must be aligned.
template <typename Number, typename Piece = Number>
Number load(const Byte* from) {
    Number number = 0;
    std::memcpy(&number, from, sizeof(Number));
    return number;
}

#endif

inline unsigned load16(const Byte* from) {
    return load<unsigned short>(from);
}

inline float loadHalf(const Byte* from) {
    return floatOfHalf(load16(from));
}

/// `count` bits of `word`, from bit `first` up.
inline unsigned bitsOf(unsigned word, int first, int count) {
    return word >> first & ((1U << count) - 1);
}

/// Converts a whole number below 2^23, less `zero`. A card's own conversion is slow.
inline float floatOfCode(unsigned code, float zero) {
    return floatOfBits(0x4b000000U | code) - (8388608.0F + zero);
}

/// Turns the FP8 (E4M3) numbers in bytes 1 and 3 into two float16 numbers that are 256 times too small.
inline unsigned halvesOfFloat8(unsigned word) {
    const unsigned magnitudes = word & 0x7f007f00U;
    // Only NaN has all seven bits set. Its carry becomes the top bit of the exponent.
    const unsigned carries = (magnitudes + 0x01000100U) & 0x80008000U;
    return (word & 0x80008000U) | (magnitudes | carries) >> 1;
}

inline float floatOfFloat8(unsigned byte) {
    return 256 * floatOfHalf(halvesOfFloat8(byte << 8));
}

}  // namespace layerlane::codec
