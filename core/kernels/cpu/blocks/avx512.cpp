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

struct Scaling {
    Floats scales;
    Floats offsets;
};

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

HWY_INLINE Bytes adjacentNibbles(const Byte* first) {
    const Bytes pairs = _mm512_cvtepu8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(first)));
    return masked(either(pairs, _mm512_slli_epi16(pairs, 4)), 15);
}

template <int k>
HWY_INLINE Bytes nibbleWords(const Byte* first, int stride) {
    const ptrdiff_t twoRuns = ptrdiff_t{2} * stride;
    Bytes zeroth = nibbles(first, stride);
    Bytes second = nibbles(first + twoRuns, stride);
    Bytes fourth = nibbles(first + 2 * twoRuns, stride);
    Bytes sixth = nibbles(first + 3 * twoRuns, stride);
    transpose(zeroth, second, fourth, sixth);
    return k == 0 ? zeroth : k == 1 ? second : k == 2 ? fourth : sixth;
}

template <Range range>
HWY_INLINE Bytes withProductsOf(Bytes sums, Bytes codes, Bytes inputs) {
    return _mm512_dpbusd_epi32(sums, codes, inputs);
}

template <Range range>
HWY_INLINE Floats floatsOfSums(Bytes sums) {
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

constexpr float oddRunsFactor = 16;

/// A table of indices, with `entry(group)` for each lane.
template <typename Number, size_t size = lanes, typename Entry>
constexpr std::array<Number, size> forEachLane(Entry entry) {
    std::array<Number, size> table{};
    for (int lane = 0; lane < lanes; ++lane)
        table.at(lane) = static_cast<Number>(entry(groupInLane(lanes, lane)));
    return table;
}

template <int part, int k>
HWY_INLINE Bytes wordsOfPairedRuns(const Byte* codes) {
    static constexpr auto words =
        forEachLane<int>([](int group) { return 8 * (group / 4) + 4 * (group % 2) + k; });
    static constexpr auto masks =
        forEachLane<unsigned>([](int group) { return 0x0f0f0f0fU << 4 * (group / 2 % 2); });
    return _mm512_and_si512(
        _mm512_permutex2var_epi32(_mm512_loadu_si512(codes), _mm512_loadu_si512(words.data()),
                                  _mm512_loadu_si512(codes + 64)),
        _mm512_loadu_si512(masks.data()));
}

template <int part>
HWY_INLINE Scaling scalingOfRuns(__m128i bytes, const Byte* halves, float odd) {
    static constexpr auto scales = scaleNumbers<int, lanes>(part, 2, 0);
    static constexpr auto minima = scaleNumbers<int, lanes>(part, 2, 8);
    constexpr int64_t first = 0x0100010001000100;
    constexpr int64_t second = 0x0302030203020302;
    const __m256i both = _mm256_set1_epi32(codec::load<int>(halves));
    const Floats factors =
        _mm512_cvtph_ps(_mm256_shuffle_epi8(both, _mm256_setr_epi64x(first, first, second, second)));
    const Floats all =
        times(times(factors, _mm512_setr_ps(1, odd, 1, odd, 1, odd, 1, odd, 1, 1, 1, 1, 1, 1, 1, 1)),
              floatsOfBytes(bytes));
    return {_mm512_permutexvar_ps(_mm512_loadu_si512(scales.data()), all),
            _mm512_permutexvar_ps(_mm512_loadu_si512(minima.data()), all)};
}

/// Chooses 16-bit words from the 128 bytes at `from`.
HWY_INLINE Bytes wordsAmong(const Byte* from, const void* numbers) {
    return _mm512_permutex2var_epi16(_mm512_loadu_si512(from), _mm512_loadu_si512(numbers),
                                     _mm512_loadu_si512(from + 64));
}

template <int part, int offset, int blockBytes>
HWY_INLINE Floats halfOfEachBlock(const Byte* span) {
    // If the span's first 128 bytes do not have them all, the last four blocks' come from a later 128.
    constexpr int late = offset + 7 * blockBytes < 128 ? 0 : std::min(4 * blockBytes, 8 * blockBytes - 128);
    static constexpr auto numbers = forEachLane<short, 32>(
        [](int group) { return (offset + group / 2 * blockBytes - (group < 8 ? 0 : late)) / 2; });
    const Bytes early = wordsAmong(span, numbers.data());
    const Bytes halves =
        late > 0 ? _mm512_mask_blend_epi16(0xcccc, early, wordsAmong(span + late, numbers.data())) : early;
    return _mm512_cvtph_ps(_mm512_castsi512_si256(halves));
}

template <int part>
HWY_INLINE Floats halvedPowerOfEachBlock(const Byte* span) {
    static constexpr auto numbers = forEachLane<int>([](int group) { return group / 2 * 17 / 2; });
    static constexpr auto shifts = forEachLane<int>([](int group) { return group / 2 % 2 == 0 ? 23 : 15; });
    const Bytes placed =
        _mm512_sllv_epi32(wordsAmong(span, numbers.data()), _mm512_loadu_si512(shifts.data()));
    return _mm512_castsi512_ps(_mm512_subs_epu16(_mm512_and_si512(placed, _mm512_set1_epi32(0x7f800000)),
                                                 _mm512_set1_epi32(0x00800000)));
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

const layerlane::blocks::Kernels layerlane::blocks::avx512Kernels{&avx512::roundSpan, &avx512::multiply,
                                                                  &avx512::widen, &decodeGroupedWithAvx2};
