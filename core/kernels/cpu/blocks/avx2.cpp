// The vectors that formats.inc and loops.inc work with, in AVX2. A vector holds one run of 32 codes here, and
// two in AVX-512, so what a function is told of a second run goes unused.

#include "core/kernels/cpu/blocks/prelude.h"

// NOLINTBEGIN(portability-simd-intrinsics,bugprone-implicit-widening-of-multiplication-result)
HWY_PUSH_ATTRIBUTES("avx2,bmi,bmi2,fma,f16c")
namespace layerlane::blocks::avx2 {
namespace {

using Bytes = __m256i;
using Floats = __m256;
constexpr int lanes = 8;
/// What fromSigned() adds to a code.
constexpr int signedZero = 0;

/// Of the group in each lane.
struct Scaling {
    Floats scales;
    Floats offsets;
};

/// Ranges that are multiplied alike share their loops.
constexpr Range rangeUsedFor(Range range) {
    return range;
}

HWY_INLINE __m128i load16(const Byte* from) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
}

/// The bytes of a run, with its fields moved to where they are wanted. The other bits are arbitrary.
template <Place first, Place second>
HWY_INLINE Bytes runs(const Byte* span) {
    const Bytes bytes = _mm256_loadu_si256(reinterpret_cast<const Bytes*>(span + first.offset));
    if constexpr (first.shift > 0) return _mm256_srli_epi64(bytes, first.shift);
    if constexpr (first.shift < 0) return _mm256_slli_epi64(bytes, -first.shift);
    return bytes;
}

HWY_INLINE Bytes masked(Bytes bytes, int mask) {
    return _mm256_and_si256(bytes, _mm256_set1_epi8(static_cast<char>(mask)));
}

HWY_INLINE Bytes either(Bytes first, Bytes second) {
    return _mm256_or_si256(first, second);
}

/// Signed bytes as the codes of Range::Signed.
HWY_INLINE Bytes fromSigned(Bytes bytes) {
    return bytes;
}

/// A run of 32 codes from 16 bytes, whose low halves hold the first 16. The next run is `stride` bytes on.
HWY_INLINE Bytes nibbles(const Byte* first, int /*stride*/) {
    return masked(
        _mm256_srlv_epi64(_mm256_broadcastsi128_si256(load16(first)), _mm256_setr_epi64x(0, 0, 4, 4)), 15);
}

/// A run of 32 codes from 16 bytes, each of which holds two neighbours.
HWY_INLINE Bytes adjacentNibbles(const Byte* first) {
    const Bytes pairs = _mm256_cvtepu8_epi16(load16(first));
    return masked(either(pairs, _mm256_slli_epi16(pairs, 4)), 15);
}

/// Eight bytes, and then the eight that are `stride` further on; twice over.
HWY_INLINE Floats halvesOfTwo(const Byte* first, int stride) {
    return _mm256_castsi256_ps(_mm256_blend_epi32(_mm256_set1_epi64x(codec::load<int64_t>(first)),
                                                  _mm256_set1_epi64x(codec::load<int64_t>(first + stride)),
                                                  0xcc));
}

/// Word k of each group of a part, from runs that nibbles() takes. It begins with loads and blends, which
/// have more ports to run on than shuffles have.
template <int k>
HWY_INLINE Bytes nibbleWords(const Byte* first, int stride) {
    const Floats words =
        _mm256_shuffle_ps(halvesOfTwo(first + 8 * (k / 2), stride),
                          halvesOfTwo(first + 8 * (k / 2) + 2 * stride, stride), k % 2 == 0 ? 0x88 : 0xdd);
    return masked(_mm256_srlv_epi64(_mm256_castps_si256(words), _mm256_setr_epi64x(0, 0, 4, 4)), 15);
}

/// Adds 16 to each code whose bit is set in the four bytes at `first`.
HWY_INLINE Bytes withFifthBits(Bytes codes, const Byte* first, int /*stride*/) {
    constexpr auto each = static_cast<int64_t>(codec::eachByte);
    const Bytes spread =
        _mm256_shuffle_epi8(_mm256_set1_epi32(static_cast<int>(codec::load<unsigned>(first))),
                            _mm256_setr_epi64x(0, each, 2 * each, 3 * each));
    const Bytes bits = _mm256_set1_epi64x(static_cast<int64_t>(0x8040201008040201ULL));
    return either(codes, masked(_mm256_cmpeq_epi8(_mm256_and_si256(spread, bits), bits), 16));
}

HWY_INLINE Bytes lookedUp(Bytes indices, __m128i table) {
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), indices);
}

/// Within each 16 bytes, lane i of vector j changes places with lane j of vector i.
HWY_INLINE void transpose(Bytes& first, Bytes& second, Bytes& third, Bytes& fourth) {
    const Bytes lowEarly = _mm256_unpacklo_epi32(first, second);
    const Bytes highEarly = _mm256_unpackhi_epi32(first, second);
    const Bytes lowLate = _mm256_unpacklo_epi32(third, fourth);
    const Bytes highLate = _mm256_unpackhi_epi32(third, fourth);
    first = _mm256_unpacklo_epi64(lowEarly, lowLate);
    second = _mm256_unpackhi_epi64(lowEarly, lowLate);
    third = _mm256_unpacklo_epi64(highEarly, highLate);
    fourth = _mm256_unpackhi_epi64(highEarly, highLate);
}

/// Adds the products of a vector of codes and one of inputs to each lane's exact sums, which are in 16 bits
/// if those are enough for four such vectors.
template <Range range>
HWY_INLINE Bytes withProductsOf(Bytes sums, Bytes codes, Bytes inputs) {
    const Bytes pairs = range == Range::Signed
                            ? _mm256_maddubs_epi16(_mm256_abs_epi8(codes), _mm256_sign_epi8(inputs, codes))
                            : _mm256_maddubs_epi16(codes, inputs);
    return range == Range::UpTo32 ? _mm256_add_epi16(sums, pairs)
                                  : _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}

template <Range range>
HWY_INLINE Floats floatsOfSums(Bytes sums) {
    return _mm256_cvtepi32_ps(range == Range::UpTo32 ? _mm256_madd_epi16(sums, _mm256_set1_epi16(1)) : sums);
}

HWY_INLINE Floats everyLane(float value) {
    return _mm256_set1_ps(value);
}

HWY_INLINE Floats everyLaneHalf(const Byte* half) {
    return _mm256_cvtph_ps(_mm_set1_epi16(static_cast<short>(codec::load16(half))));
}

HWY_INLINE Floats times(Floats first, Floats second) {
    return _mm256_mul_ps(first, second);
}

HWY_INLINE Floats timesPlus(Floats first, Floats second, Floats addend) {
    return _mm256_fmadd_ps(first, second, addend);
}

/// The first signed bytes, one for each lane.
HWY_INLINE Floats floatsOfBytes(__m128i bytes) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(bytes));
}

/// Each lane gets the one of `eight` that has its number.
HWY_INLINE Floats chosen(__m256 eight, const int* numbers) {
    return _mm256_permutevar8x32_ps(eight, _mm256_loadu_si256(reinterpret_cast<const Bytes*>(numbers)));
}

/// wordsOfPairedRuns() gives the codes of odd runs so many times too large.
constexpr float oddRunsFactor = 1;

/// Word k of each group of a part, from 4-bit codes in which each 32 bytes hold two runs.
template <int part, int k>
HWY_INLINE Bytes wordsOfPairedRuns(const Byte* codes) {
    const auto* pairs = reinterpret_cast<const float*>(codes + 64 * part);
    const Floats words = _mm256_shuffle_ps(_mm256_loadu_ps(pairs), _mm256_loadu_ps(pairs + 8), 0x55 * k);
    return masked(_mm256_srlv_epi32(_mm256_castps_si256(words), _mm256_setr_epi32(0, 4, 0, 4, 0, 4, 0, 4)),
                  15);
}

/// Gives each lane the byte of its run, counting from byte `first`.
template <int part, int first>
HWY_INLINE Floats ofUnsignedRuns(__m128i bytes) {
    // Taking 256 from a number fills its upper bytes with ones, for which a shuffle gives zeros.
    static constexpr auto numbers = scaleNumbers<int, lanes>(part, 2, first - 256);
    const Bytes lowestOfEachLane = _mm256_loadu_si256(reinterpret_cast<const Bytes*>(numbers.data()));
    return _mm256_cvtepi32_ps(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bytes), lowestOfEachLane));
}

/// From a byte for each run's scale and then for each one's minimum, and the two float16 numbers that
/// multiply those. The scales of odd runs are multiplied by `odd` too.
template <int part>
HWY_INLINE Scaling scalingOfRuns(__m128i bytes, const Byte* halves, float /*odd*/) {
    const Floats factors = _mm256_cvtph_ps(_mm_set1_epi32(codec::load<int>(halves)));
    return {times(_mm256_moveldup_ps(factors), ofUnsignedRuns<part, 0>(bytes)),
            times(_mm256_movehdup_ps(factors), ofUnsignedRuns<part, 8>(bytes))};
}

/// Four 16-bit numbers that are `stride` bytes apart, twice over.
template <int stride>
HWY_INLINE __m128i fourApart(const Byte* first) {
    __m128i words = _mm_cvtsi32_si128(codec::load<short>(first));
    words = _mm_insert_epi16(words, codec::load<short>(first + stride), 1);
    words = _mm_insert_epi16(words, codec::load<short>(first + 2 * stride), 2);
    words = _mm_insert_epi16(words, codec::load<short>(first + 3 * stride), 3);
    return _mm_unpacklo_epi64(words, words);
}

/// Gives each lane the float16 that is `offset` bytes into its block of 32 weights.
template <int part, int offset, int blockBytes>
HWY_INLINE Floats halfOfEachBlock(const Byte* span) {
    return _mm256_cvtph_ps(fourApart<blockBytes>(span + offset + 4 * part * blockBytes));
}

/// Gives each lane the scale of its block of MXFP4. The two smallest are subnormal, which is slow, and count
/// as 0.
template <int part>
HWY_INLINE Floats halvedPowerOfEachBlock(const Byte* span) {
    const Byte* first = span + 68 * part;
    const Bytes early = _mm256_blend_epi32(_mm256_set1_epi32(codec::load<int>(first)),
                                           _mm256_set1_epi32(codec::load<int>(first + 17)), 0x22);
    const Bytes late = _mm256_blend_epi32(_mm256_set1_epi32(codec::load<int>(first + 34)),
                                          _mm256_set1_epi32(codec::load<int>(first + 51)), 0x88);
    // This takes 1 from each lane's lowest byte, and clears the others.
    const Bytes exponents =
        _mm256_subs_epu8(_mm256_blend_epi32(early, late, 0xcc), _mm256_set1_epi32(1 - 256));
    return _mm256_castsi256_ps(_mm256_slli_epi32(exponents, 23));
}

/// Eight numbers with the same sum.
HWY_INLINE __m256 foldedToEight(Floats floats) {
    return floats;
}

#include "core/kernels/cpu/blocks/formats.inc"
#include "core/kernels/cpu/blocks/loops.inc"

}  // namespace
}  // namespace layerlane::blocks::avx2
HWY_POP_ATTRIBUTES
// NOLINTEND(portability-simd-intrinsics,bugprone-implicit-widening-of-multiplication-result)

const layerlane::blocks::Kernels layerlane::blocks::avx2Kernels{&avx2::roundSpan, &avx2::multiply,
                                                                &avx2::widen, &decodeGroupedWithAvx2};
