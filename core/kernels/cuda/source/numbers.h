#pragma once

#include "core/kernels/codecs/decoding.h"
#include "core/kernels/cuda/source/arguments.h"

// Reading and writing each type of number. Kernels compute in float32. The compiler is told to fuse no
// product with a sum, so that they round where the source says, and alike in every kernel.
namespace layerlane::gpu {

using codec::bitsOfFloat;
using codec::floatOfBits;
using codec::floatOfHalf;
using codec::Floats;

/// A pack as it lies in memory. Narrow types fill only the first words.
using Packed = Array<unsigned, packElements>;
using TwoWords = Array<unsigned, 2, 8>;
using FourWords = Array<unsigned, 4, 16>;

inline int bytesOf(Codec element) {
    return blockOf(element).bytes;
}

inline unsigned readBits(Codec element, const void* data, Index index) {
    if (bytesOf(element) == 4) return static_cast<const unsigned*>(data)[index];
    if (bytesOf(element) == 2) return static_cast<const unsigned short*>(data)[index];
    return static_cast<const unsigned char*>(data)[index];
}

/// The pack that starts at element `first`. Unless it is aligned, only `available` elements are read, and the
/// rest are zeros.
LAYERLANE_INLINE Packed readPack(Codec element, const void* data, Index first, bool isAligned,
                                 int available) {
    const int bytes = bytesOf(element);
    const char* start = static_cast<const char*>(data) + first * bytes;
    Packed pack{};
    if (!isAligned) {
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i) {
            if (i < available) pack[i * bytes / 4] |= readBits(element, start, i) << (i * bytes % 4 * 8);
        }
    } else if (bytes == 1) {
        const TwoWords words = *reinterpret_cast<const TwoWords*>(start);
        pack[0] = words[0];
        pack[1] = words[1];
    } else {
        LAYERLANE_UNROLL
        for (int part = 0; part < bytes / 2; ++part) {
            const FourWords words = reinterpret_cast<const FourWords*>(start)[part];
            LAYERLANE_UNROLL
            for (int i = 0; i < 4; ++i) pack[4 * part + i] = words[i];
        }
    }
    return pack;
}

/// Byte `index` of a word, less `zero`. A card converts integers slowly, so this puts the byte into the last
/// bits of 2^23.
inline float floatOfByte(unsigned word, int index, float zero) {
    return floatOfBits(bytesPicked(word, 0x4b000000U, 0x7440U + index)) - (8388608.0F + zero);
}

/// Element `index` of those that share this word.
inline float decode(Codec element, unsigned word, int index) {
    switch (element) {
    case Codec::Float32:
        return floatOfBits(word);
    case Codec::BFloat16:
        return floatOfBits(index == 0 ? word << 16 : word & 0xffff0000U);
    case Codec::Float16:
        return floatOfHalf(static_cast<unsigned short>(word >> (16 * index)));
    case Codec::Int8:
        return floatOfByte(word ^ 0x80808080U, index, 128);
    default:
        break;
    }
    const unsigned halves = codec::halvesOfFloat8(index % 2 == 0 ? word << 8 : word);
    return 256 * floatOfHalf(static_cast<unsigned short>(halves >> (index / 2 * 16)));
}

inline Floats decode(Codec element, const Packed& pack) {
    const int perWord = 4 / bytesOf(element);
    Floats values{};
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i) values[i] = decode(element, pack[i / perWord], i % perWord);
    return values;
}

inline float read(Codec element, const void* data, Index index) {
    return decode(element, readBits(element, data, index), 0);
}

/// Rounds to the nearest number of a 16- or 32-bit type, and a tie to the even one.
inline unsigned encode(Codec element, float value) {
    const unsigned bits = bitsOfFloat(value);
    if (element == Codec::Float32) return bits;
    if (element == Codec::Float16) return halfOfFloat(value);
    const bool isNan = (bits & 0x7fffffffU) > 0x7f800000U;
    return isNan ? 0x7fc0U : (bits + 0x7fffU + (bits >> 16 & 1U)) >> 16;
}

inline float rounded(Codec element, float value) {
    return decode(element, encode(element, value), 0);
}

inline void write(Codec element, void* data, Index index, float value) {
    if (element == Codec::Float32) {
        static_cast<float*>(data)[index] = value;
    } else {
        static_cast<unsigned short*>(data)[index] = static_cast<unsigned short>(encode(element, value));
    }
}

/// `first` must be aligned.
inline void writePack(Codec element, void* data, Index first, const Floats& values) {
    const int bytes = bytesOf(element);
    Array<FourWords, 2> words{};
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i)
        words[i * bytes / 16][i * bytes / 4 % 4] |= encode(element, values[i]) << (i * bytes % 4 * 8);
    auto* start = reinterpret_cast<FourWords*>(static_cast<char*>(data) + first * bytes);
    start[0] = words[0];
    if (bytes == 4) start[1] = words[1];
}

inline int lesser(int first, int second) {
    return first < second ? first : second;
}

/// This thread's number within its run of so many.
inline int threadAmong(int threads) {
    return static_cast<int>(static_cast<unsigned>(threadNumber()) % threads);
}

/// The number of that run. No launch has more runs than an int can count.
inline int runOf(int threads) {
    return static_cast<int>(static_cast<codec::Bits64>(threadNumber()) / threads);
}

/// The sum over the threads of a warp whose numbers differ only in the bits from `first` to below `end`.
LAYERLANE_INLINE float sumOverThreads(float value, int first = 1, int end = warpThreads) {
    LAYERLANE_UNROLL
    for (int partner = end / 2; partner >= first; partner /= 2) value += exchange(value, partner);
    return value;
}

inline float sigmoidOf(float value) {
    return 1 / (1 + expf(-value));
}

}  // namespace layerlane::gpu
