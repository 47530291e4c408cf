// Decodes the quantised forms of safetensors files eight weights at a time. It gives the same bits as
// core/kernels/codecs/grouped.h, which describes them.

#include "core/kernels/cpu/blocks/prelude.h"

// NOLINTBEGIN(portability-simd-intrinsics)
HWY_PUSH_ATTRIBUTES("avx2,bmi,bmi2,fma,f16c")
namespace layerlane::blocks {
namespace {

using codec::packElements;

HWY_INLINE __m256i everyWord(const Byte* word) {
    return _mm256_set1_epi32(codec::load<int>(word));
}

/// The fields of `bits` bits that start at `first`, as each lane's shift picks them from the word there.
/// Fields of 8 bits are in their order.
HWY_INLINE __m256i fieldsAt(const Byte* first, int bits, __m256i shifts) {
    if (bits == 8) return _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(first)));
    const __m256i word =
        bits == 4 ? everyWord(first) : _mm256_set1_epi32(static_cast<int>(codec::load16(first)));
    return _mm256_and_si256(_mm256_srlv_epi32(word, shifts), _mm256_set1_epi32((1 << bits) - 1));
}

HWY_INLINE __m256i shiftsOf(const Encoding& encoding) {
    if (encoding.codec == Codec::Awq) return _mm256_setr_epi32(0, 16, 4, 20, 8, 24, 12, 28);
    if (encoding.codec == Codec::Table4) return _mm256_setr_epi32(4, 0, 12, 8, 20, 16, 28, 24);
    return _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
                              _mm256_set1_epi32(encoding.bits == 2 ? 2 : 4));
}

/// Gives the packs of a matrix that is not stored transposed, before their zero points and scales.
template <Codec kind>
class Codes {
public:
    Codes(const Encoding& encoding, const codec::Matrix& matrix)
        : shifts_(shiftsOf(encoding)),
          values_(matrix[PlaneRole::Values]),
          bits_(kind == Codec::PackedIntegers ? encoding.bits : 4) {
        if constexpr (kind == Codec::PackedFloat4) {
            early_ = _mm256_setr_ps(0, 0.5F, 1, 1.5F, 2, 3, 4, 6);
            late_ = _mm256_xor_ps(early_, _mm256_set1_ps(-0.0F));
        } else if constexpr (kind == Codec::Table4) {
            early_ = _mm256_loadu_ps(reinterpret_cast<const float*>(matrix[PlaneRole::Table]));
            late_ = _mm256_loadu_ps(reinterpret_cast<const float*>(matrix[PlaneRole::Table]) + 8);
        }
    }

    /// `first` counts weights from the start of the rows.
    HWY_INLINE __m256 at(int64_t first) const {
        const __m256i fields = fieldsAt(values_ + (first >> 3) * bits_,
                                        kind == Codec::PackedIntegers && bits_ == 8 ? 8 : 4, shifts_);
        if constexpr (kind == Codec::PackedIntegers) return _mm256_cvtepi32_ps(fields);
        return _mm256_blendv_ps(_mm256_permutevar8x32_ps(early_, fields),
                                _mm256_permutevar8x32_ps(late_, fields),
                                _mm256_castsi256_ps(_mm256_slli_epi32(fields, 28)));
    }

private:
    __m256i shifts_;
    /// What the sixteen codes stand for.
    __m256 early_ = _mm256_setzero_ps();
    __m256 late_ = _mm256_setzero_ps();
    const Byte* values_;
    int bits_;
};

template <Codec kind>
void decodeRuns(Encoding encoding, const codec::Matrix matrix, const simd::Tile tile, simd::Output out) {
    encoding.codec = kind;
    const Codes<kind> codes(encoding, matrix);
    const int64_t size = encoding.groupInputs > 0 ? encoding.groupInputs : matrix.columns;
    const auto column = static_cast<int>(tile.column);
    for (int64_t line = 0; line < tile.rows; ++line) {
        const auto row = static_cast<int>(tile.row + line);
        int group = codec::groupOf(encoding, matrix, column, matrix.columns);
        int64_t index = codec::scaleIndexOf(encoding, matrix, row, column, group);
        const int64_t before = kind == Codec::Table4 ? int64_t{matrix.firstRow + row} * matrix.columns : 0;
        for (int64_t at = 0, end = size - (before + column) % size; at < tile.columns; end += size) {
            const codec::Scaling scaling = codec::scalingOfGroup(encoding, matrix, row, group++, index++);
            for (; at < std::min(end, tile.columns); at += packElements) {
                const __m256 centred = _mm256_sub_ps(codes.at(int64_t{row} * matrix.columns + column + at),
                                                     _mm256_set1_ps(scaling.zero));
                _mm256_storeu_ps(out[line] + at, _mm256_mul_ps(centred, _mm256_set1_ps(scaling.scale)));
            }
        }
    }
}

void decodeIndexed(const Encoding encoding, const codec::Matrix matrix, const simd::Tile tile,
                   simd::Output out) {
    const Codes<Codec::PackedIntegers> codes(encoding, matrix);
    const int groups = codec::groupCount(encoding, matrix.columns);
    std::array<codec::Scaling, mostIndexedGroups> scalings;
    for (int64_t line = 0; line < tile.rows; ++line) {
        const auto row = static_cast<int>(tile.row + line);
        const int64_t first = codec::scaleIndexOf(encoding, matrix, row, 0, 0);
        for (int group = 0; group < groups; ++group)
            scalings[group] = codec::scalingOfGroup(encoding, matrix, row, group, first + group);
        for (int64_t column = tile.column; column < tile.column + tile.columns; column += packElements) {
            const __m256i stated = _mm256_loadu_si256(
                reinterpret_cast<const __m256i*>(matrix[PlaneRole::GroupIndex] + 4 * column));
            const __m256i isValid =
                _mm256_cmpeq_epi32(_mm256_min_epu32(stated, _mm256_set1_epi32(groups - 1)), stated);
            const __m256i own = _mm256_and_si256(stated, isValid);
            const __m256 centred =
                _mm256_sub_ps(codes.at(int64_t{row} * matrix.columns + column),
                              _mm256_i32gather_ps(&scalings[0].zero, own, sizeof(codec::Scaling)));
            _mm256_storeu_ps(
                out[line] + column - tile.column,
                _mm256_mul_ps(centred, _mm256_i32gather_ps(&scalings[0].scale, own, sizeof(codec::Scaling))));
        }
    }
}

HWY_INLINE __m256 scalesAt(ScaleType type, const Byte* scales, int64_t index) {
    if (type == ScaleType::Float32)
        return _mm256_loadu_ps(reinterpret_cast<const float*>(scales + 4 * index));
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(scales + 2 * index));
    if (type == ScaleType::Float16) return _mm256_cvtph_ps(halves);
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
}

/// `usualBits` is the encoding's, or 0 to read them from it.
template <Codec kind, int usualBits>
void decodeTransposed(const Encoding encoding, const codec::Matrix matrix, const simd::Tile tile,
                      simd::Output out) {
    const int bits = usualBits > 0 ? usualBits : encoding.bits;
    const __m256i shifts = shiftsOf(encoding);
    const __m256i mask = _mm256_set1_epi32((1 << bits) - 1);
    const __m256i lacking = _mm256_set1_epi32(encoding.dialect == Dialect::Gptq ? 1 : 0);
    for (int64_t line = 0; line < tile.rows; ++line) {
        const auto row = static_cast<int>(tile.row + line);
        const int64_t group = codec::groupOf(encoding, matrix, matrix.firstRow + row, matrix.allRows);
        const int64_t start = group * matrix.columns + tile.column;
        const int64_t words =
            (kind == Codec::Awq ? row : row * bits / 32) * int64_t{matrix.columns} + tile.column;
        const Byte* values = matrix[PlaneRole::Values] + (kind == Codec::Awq ? words / 2 : 4 * words);
        for (int64_t at = 0; at < tile.columns; at += packElements) {
            const __m256i codes =
                kind == Codec::Awq
                    ? fieldsAt(values + (at >> 1), 4, shifts)
                    : _mm256_and_si256(
                          _mm256_srlv_epi32(
                              _mm256_loadu_si256(reinterpret_cast<const __m256i*>(values + 4 * at)),
                              _mm256_set1_epi32(row * bits % 32)),
                          mask);
            const __m256i zeros =
                encoding.hasZeros
                    ? _mm256_and_si256(
                          _mm256_add_epi32(
                              fieldsAt(matrix[PlaneRole::Zeros] + ((start + at) >> 3) * bits, bits, shifts),
                              lacking),
                          mask)
                    : _mm256_set1_epi32(1 << (bits - 1));
            _mm256_storeu_ps(out[line] + at,
                             _mm256_mul_ps(_mm256_cvtepi32_ps(_mm256_sub_epi32(codes, zeros)),
                                           scalesAt(encoding.scales, matrix[PlaneRole::Scales], start + at)));
        }
    }
}

}  // namespace
}  // namespace layerlane::blocks
HWY_POP_ATTRIBUTES
// NOLINTEND(portability-simd-intrinsics)

void layerlane::blocks::decodeGroupedWithAvx2(const Encoding& encoding, const codec::Matrix& matrix,
                                              const simd::Tile& tile, simd::Output out) {
    if (encoding.codec == Codec::Awq) return decodeTransposed<Codec::Awq, 4>(encoding, matrix, tile, out);
    if (encoding.codec == Codec::Gptq && encoding.bits == 4)
        return decodeTransposed<Codec::Gptq, 4>(encoding, matrix, tile, out);
    if (encoding.codec == Codec::Gptq) return decodeTransposed<Codec::Gptq, 0>(encoding, matrix, tile, out);
    if (encoding.codec == Codec::Table4) return decodeRuns<Codec::Table4>(encoding, matrix, tile, out);
    if (encoding.codec == Codec::PackedFloat4)
        return decodeRuns<Codec::PackedFloat4>(encoding, matrix, tile, out);
    (encoding.hasGroupIndex ? &decodeIndexed : &decodeRuns<Codec::PackedIntegers>)(encoding, matrix, tile,
                                                                                   out);
}
