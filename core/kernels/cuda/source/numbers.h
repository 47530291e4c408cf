#pragma once

#include "core/kernels/cuda/source/arguments.h"

// Reading and writing each type of number. Kernels compute in float32.
namespace layerlane::gpu {

template <typename Item, int count, int alignment = alignof(Item)>
struct alignas(alignment) Array {
    Item items[count];  // NOLINT(modernize-avoid-c-arrays): NVRTC has no std::array

    Item& operator[](int index) { return items[index]; }
    const Item& operator[](int index) const { return items[index]; }
};

/// A pack as it lies in memory. Narrow types fill only the first words.
using Packed = Array<unsigned, packElements>;
using Floats = Array<float, packElements>;
using TwoWords = Array<unsigned, 2, 8>;
using FourWords = Array<unsigned, 4, 16>;

inline int bytesOf(Element element) {
    return element == Element::Float32 ? 4 : element == Element::Int8 || element == Element::Float8 ? 1 : 2;
}

inline unsigned readBits(Element element, const void* data, Index index) {
    if (bytesOf(element) == 4) return static_cast<const unsigned*>(data)[index];
    if (bytesOf(element) == 2) return static_cast<const unsigned short*>(data)[index];
    return static_cast<const unsigned char*>(data)[index];
}

/// The pack that starts at element `first`. Unless it is aligned, only `available` elements are read, and the
/// rest are zeros.
inline Packed readPack(Element element, const void* data, Index first, bool isAligned, int available) {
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

/// Turns the FP8 (E4M3) numbers in bytes 1 and 3 into two float16 numbers that are 256 times too small.
inline unsigned halvesOfFloat8(unsigned word) {
    const unsigned magnitudes = word & 0x7f007f00U;
    // Only NaN has all seven bits set. Its carry becomes the top bit of the exponent.
    const unsigned carries = (magnitudes + 0x01000100U) & 0x80008000U;
    return (word & 0x80008000U) | (magnitudes | carries) >> 1;
}

/// Element `index` of those that share this word.
inline float decode(Element element, unsigned word, int index) {
    switch (element) {
    case Element::Float32:
        return floatOfBits(word);
    case Element::Bfloat16:
        return floatOfBits(index == 0 ? word << 16 : word & 0xffff0000U);
    case Element::Float16:
        return floatOfHalf(static_cast<unsigned short>(word >> (16 * index)));
    case Element::Int8:
        // A card converts integers slowly. This puts the byte, plus 128, into the last bits of 2^23.
        return floatOfBits(0x4b000000U | ((word ^ 0x80808080U) >> (8 * index) & 0xffU)) - 8388736.0F;
    case Element::Float8:
        break;
    }
    const unsigned halves = halvesOfFloat8(index % 2 == 0 ? word << 8 : word);
    return 256 * floatOfHalf(static_cast<unsigned short>(halves >> (index / 2 * 16)));
}

inline Floats decode(Element element, const Packed& pack) {
    const int perWord = 4 / bytesOf(element);
    Floats values{};
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i) values[i] = decode(element, pack[i / perWord], i % perWord);
    return values;
}

inline float read(Element element, const void* data, Index index) {
    return decode(element, readBits(element, data, index), 0);
}

/// Rounds to the nearest number of a 16- or 32-bit type, and a tie to the even one.
inline unsigned encode(Element element, float value) {
    const unsigned bits = bitsOfFloat(value);
    if (element == Element::Float32) return bits;
    if (element == Element::Float16) return halfOfFloat(value);
    const bool isNan = (bits & 0x7fffffffU) > 0x7f800000U;
    return isNan ? 0x7fc0U : (bits + 0x7fffU + (bits >> 16 & 1U)) >> 16;
}

inline float rounded(Element element, float value) {
    return decode(element, encode(element, value), 0);
}

inline void write(Element element, void* data, Index index, float value) {
    if (element == Element::Float32) {
        static_cast<float*>(data)[index] = value;
    } else {
        static_cast<unsigned short*>(data)[index] = static_cast<unsigned short>(encode(element, value));
    }
}

/// `first` must be aligned.
inline void writePack(Element element, void* data, Index first, const Floats& values) {
    const int bytes = bytesOf(element);
    Array<FourWords, 2> words{};
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i)
        words[i * bytes / 16][i * bytes / 4 % 4] |= encode(element, values[i]) << (i * bytes % 4 * 8);
    auto* start = reinterpret_cast<FourWords*>(static_cast<char*>(data) + first * bytes);
    start[0] = words[0];
    if (bytes == 4) start[1] = words[1];
}

inline float scaleAt(const Variant& variant, const MatrixArguments& matrix, int row, int column) {
    if (matrix.scales == nullptr) return 1;
    const int block = variant.blockColumns > 0 ? column / variant.blockColumns : 0;
    return matrix.scales[Index{(matrix.firstRow + row) / matrix.blockRows} * matrix.scalesPerRow + block];
}

}  // namespace layerlane::gpu
