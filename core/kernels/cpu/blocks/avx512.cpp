// The vectors that formats.inc and loops.inc work with, in AVX-512 with VNNI. avx2.cpp says what each
// function does.

#include "core/kernels/cpu/blocks/prelude.h"

// NOLINTBEGIN(portability-simd-intrinsics)
HWY_PUSH_ATTRIBUTES("avx2,bmi,bmi2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")
namespace layerlane::blocks::avx512 {
namespace {

using Bytes = __m512i;
using Floats = __m512;
constexpr int lanes = 16;
constexpr int signedZero = 128;

constexpr Range rangeUsedFor(Range /*range*/) {
    return Range::UpTo128;
}

HWY_INLINE __m128i load16(const Byte* from) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
}

HWY_INLINE __m256i load32(const Byte* from) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
}

HWY_INLINE Bytes joined(__m256i low, __m256i high) {
    return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

template <Place first, Place second>
HWY_INLINE Bytes runs(const Byte* span) {
    const Bytes bytes = second.offset == first.offset + 32 ? _mm512_loadu_si512(span + first.offset)
                        : second.offset == first.offset
                            ? _mm512_broadcast_i64x4(load32(span + first.offset))
                            : joined(load32(span + first.offset), load32(span + second.offset));
    if constexpr (first.shift == 0 && second.shift == 0) return bytes;
    constexpr int low = first.shift & 63;
    constexpr int high = second.shift & 63;
    return _mm512_rorv_epi64(bytes, _mm512_setr_epi64(low, low, low, low, high, high, high, high));
}

HWY_INLINE Bytes masked(Bytes bytes, int mask) {
    return _mm512_and_si512(bytes, _mm512_set1_epi8(static_cast<char>(mask)));
}

HWY_INLINE Bytes either(Bytes first, Bytes second) {
    return _mm512_or_si512(first, second);
}

HWY_INLINE Bytes fromSigned(Bytes bytes) {
    return _mm512_xor_si512(bytes, _mm512_set1_epi8(-128));
}

HWY_INLINE Bytes nibbles(const Byte* first, int stride) {
    const Bytes bytes =
        _mm512_mask_broadcast_i32x4(_mm512_broadcast_i32x4(load16(first)), 0xff00, load16(first + stride));
    return masked(_mm512_srlv_epi64(bytes, _mm512_setr_epi64(0, 0, 4, 4, 0, 0, 4, 4)), 15);
}

HWY_INLINE Bytes withFifthBits(Bytes codes, const Byte* first, int stride) {
    const codec::Bits64 bits =
        codec::load<unsigned>(first) | codec::Bits64{codec::load<unsigned>(first + stride)} << 32;
    return _mm512_mask_add_epi8(codes, bits, codes, _mm512_set1_epi8(16));
}

HWY_INLINE Bytes lookedUp(Bytes indices, __m128i table) {
    return _mm512_shuffle_epi8(_mm512_broadcast_i32x4(table), indices);
}

HWY_INLINE void transpose(Bytes& first, Bytes& second, Bytes& third, Bytes& fourth) {
    const Bytes lowEarly = _mm512_unpacklo_epi32(first, second);
    const Bytes highEarly = _mm512_unpackhi_epi32(first, second);
    const Bytes lowLate = _mm512_unpacklo_epi32(third, fourth);
    const Bytes highLate = _mm512_unpackhi_epi32(third, fourth);
    first = _mm512_unpacklo_epi64(lowEarly, lowLate);
    second = _mm512_unpackhi_epi64(lowEarly, lowLate);
    third = _mm512_unpacklo_epi64(highEarly, highLate);
    fourth = _mm512_unpackhi_epi64(highEarly, highLate);
}

template <Range range>
HWY_INLINE Floats sumsOfProducts(const Bytes* codes, const Bytes* inputs) {
    Bytes sums = _mm512_setzero_si512();
    HWY_UNROLL(4)
    for (int i = 0; i < 4; ++i) sums = _mm512_dpbusd_epi32(sums, codes[i], inputs[i]);
    return _mm512_cvtepi32_ps(sums);
}

HWY_INLINE Floats everyLane(float value) {
    return _mm512_set1_ps(value);
}

HWY_INLINE Floats everyLaneHalf(const Byte* half) {
    return _mm512_cvtph_ps(_mm256_set1_epi16(static_cast<short>(codec::load16(half))));
}

HWY_INLINE Floats times(Floats first, Floats second) {
    return _mm512_mul_ps(first, second);
}

HWY_INLINE Floats timesPlus(Floats first, Floats second, Floats addend) {
    return _mm512_fmadd_ps(first, second, addend);
}

HWY_INLINE Floats floatsOfBytes(__m128i bytes) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(bytes));
}

HWY_INLINE Floats chosen(__m256 eight, const int* numbers) {
    return _mm512_permutexvar_ps(_mm512_loadu_si512(numbers), _mm512_castps256_ps512(eight));
}

HWY_INLINE __m256 foldedToEight(Floats floats) {
    return _mm256_add_ps(_mm512_castps512_ps256(floats), _mm512_extractf32x8_ps(floats, 1));
}

#include "core/kernels/cpu/blocks/formats.inc"
#include "core/kernels/cpu/blocks/loops.inc"

}  // namespace
}  // namespace layerlane::blocks::avx512
HWY_POP_ATTRIBUTES
// NOLINTEND(portability-simd-intrinsics)

const layerlane::blocks::Kernels layerlane::blocks::avx512Kernels{&avx512::roundSpan, &avx512::multiply};
