// Highway includes this file once for each instruction set.

#include "core/kernels/cpu/simd.h"

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/cpu/simd.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which sets the target.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vector types' attributes.
HWY_BEFORE_NAMESPACE();
namespace layerlane::simd::HWY_NAMESPACE {
namespace {

#include "core/kernels/cpu/vectors.inc"

static_assert(2 * lanes <= widestPanel);

void storePart(Vector vector, float* to, int64_t count) {
    float padded[lanes];
    hn::StoreU(vector, floats, padded);
    std::memcpy(to, padded, count * sizeof(float));
}

constexpr int64_t linesAhead = 16;

template <int RowCount, int Count, typename T>
void dotBlock(Strided<const T> matrix, int64_t columns, Input in, Output out, int64_t outSpacing) {
    Vector sums[RowCount][Count];
    HWY_UNROLL(16)
    for (int i = 0; i < RowCount * Count; ++i) sums[i / Count][i % Count] = hn::Zero(floats);
    int64_t column = 0;
    for (; column + perCacheLine<T> <= columns; column += perCacheLine<T>) {
        HWY_UNROLL(4)
        for (int row = 0; row < RowCount; ++row) prefetch(matrix[row] + column, linesAhead * perCacheLine<T>);
        HWY_UNROLL(2)
        for (int64_t at = column; at < column + perCacheLine<T>; at += lanes) {
            HWY_UNROLL(4)
            for (int row = 0; row < RowCount; ++row) {
                const Vector weights = load(matrix[row] + at);
                HWY_UNROLL(4)
                for (int t = 0; t < Count; ++t)
                    sums[row][t] = hn::MulAdd(weights, load(in[t] + at), sums[row][t]);
            }
        }
    }
    HWY_UNROLL(16)
    for (int i = 0; i < RowCount * Count; ++i) {
        const int row = i / Count;
        const int t = i % Count;
        Vector sum = sums[row][t];
        for (int64_t at = column; at < columns; at += lanes) {
            const int64_t rest = std::min(lanes, columns - at);
            sum = hn::MulAdd(loadPart(matrix[row] + at, rest), loadPart(in[t] + at, rest), sum);
        }
        out[t][row * outSpacing] = sumOf(sum);
    }
}

template <int RowCount, typename T>
void dotStrip(Strided<const T> matrix, int64_t columns, Input in, int64_t count, Output out,
              int64_t outSpacing) {
    for (int64_t t = 0; t < count; t += 3) {
        constexpr decltype(&dotBlock<1, 1, T>) blocks[] = {
            &dotBlock<RowCount, 1, T>, &dotBlock<RowCount, 2, T>, &dotBlock<RowCount, 3, T>};
        blocks[std::min<int64_t>(count - t, 3) - 1](matrix, columns, {in[t], in.stride}, {out[t], out.stride},
                                                    outSpacing);
    }
}

template <int RowCount, typename T>
void addStrip(Strided<const T> matrix, int64_t columns, const float* factors, float* out, bool fetchesNext) {
    Vector broadcast[RowCount];
    HWY_UNROLL(8)
    for (int row = 0; row < RowCount; ++row) broadcast[row] = hn::Set(floats, factors[row]);
    int64_t column = 0;
    for (; column + lanes <= columns; column += lanes) {
        Vector sum = load(out + column);
        if (fetchesNext && column % perCacheLine<T> == 0) {
            HWY_UNROLL(8)
            for (int row = 0; row < RowCount; ++row) prefetch(matrix[row] + column, RowCount * matrix.stride);
        }
        HWY_UNROLL(8)
        for (int row = 0; row < RowCount; ++row)
            sum = hn::MulAdd(broadcast[row], load(matrix[row] + column), sum);
        hn::StoreU(sum, floats, out + column);
    }
    const int64_t rest = columns - column;
    for (int row = 0; row < RowCount && rest > 0; ++row) {
        storePart(hn::MulAdd(hn::Set(floats, factors[row]), loadPart(matrix[row] + column, rest),
                             loadPart(out + column, rest)),
                  out + column, rest);
    }
}

template <int RowCount>
void panelStrip(Input in, const float* panel, int64_t depth, Output out) {
    Vector left[RowCount];
    Vector right[RowCount];
    HWY_UNROLL(6)
    for (int row = 0; row < RowCount; ++row) {
        left[row] = load(out[row]);
        right[row] = load(out[row] + lanes);
    }
    HWY_UNROLL(4)
    for (int64_t step = 0; step < depth; ++step) {
        const Vector first = load(panel + 2 * lanes * step);
        const Vector second = load(panel + 2 * lanes * step + lanes);
        HWY_UNROLL(6)
        for (int row = 0; row < RowCount; ++row) {
            const Vector factor = hn::Set(floats, in[row][step]);
            left[row] = hn::MulAdd(factor, first, left[row]);
            right[row] = hn::MulAdd(factor, second, right[row]);
        }
    }
    HWY_UNROLL(6)
    for (int row = 0; row < RowCount; ++row) {
        hn::StoreU(left[row], floats, out[row]);
        hn::StoreU(right[row], floats, out[row] + lanes);
    }
}

/// The loops for one type of element.
template <typename T>
struct Loops {
    static Strided<const T> rowsFrom(const Matrix& matrix, int64_t row) {
        return {static_cast<const T*>(matrix.data) + row * matrix.stride, matrix.stride};
    }

    // A row from each quarter at a time: memory delivers four long runs faster than one, or than many short
    // ones.
    static void dot(const Matrix& matrix, Input in, int64_t count, Output out) {
        const int64_t quarter = matrix.rows / 4;
        for (int64_t row = 0; row < quarter; ++row) {
            dotStrip<4, T>({rowsFrom(matrix, row).data, quarter * matrix.stride}, matrix.columns, in, count,
                           {out.data + row, out.stride}, quarter);
        }
        for (int64_t row = 4 * quarter; row < matrix.rows; ++row)
            dotStrip<1, T>(rowsFrom(matrix, row), matrix.columns, in, count, {out.data + row, out.stride}, 1);
    }

    static void add(const Matrix& matrix, Input in, int64_t count, Output out) {
        for (int64_t row = 0; row < matrix.rows;) {
            const bool whole = row + 8 <= matrix.rows;
            for (int64_t t = 0; t < count; ++t) {
                // The hardware follows long rows best alone, until a second pass finds them in the cache.
                (whole ? &addStrip<8, T> : &addStrip<1, T>)(rowsFrom(matrix, row), matrix.columns,
                                                            in[t] + row, out[t],
                                                            t == (sizeof(T) < 4 ? 0 : 1));
            }
            row += whole ? 8 : 1;
        }
    }

    static void widen(const Matrix& matrix, Output out) {
        for (int64_t row = 0; row < matrix.rows; ++row) {
            const T* from = rowsFrom(matrix, row).data;
            int64_t column = 0;
            for (; column + lanes <= matrix.columns; column += lanes) {
                prefetch(from + column, matrix.columns);
                hn::StoreU(load(from + column), floats, out[row] + column);
            }
            const int64_t rest = matrix.columns - column;
            if (rest > 0) storePart(loadPart(from + column, rest), out[row] + column, rest);
        }
    }
};

template <typename Visit>
void withLoops(Codec element, const Visit& visit) {
    switch (element) {
    case Codec::BFloat16:
        return visit(Loops<hwy::bfloat16_t>());
    case Codec::Float16:
        return visit(Loops<hwy::float16_t>());
    case Codec::Int8:
        return visit(Loops<int8_t>());
    case Codec::Float8:
        return visit(Loops<Float8>());
    default:
        return visit(Loops<float>());
    }
}

void dotRowsHere(const Matrix& matrix, Input in, int64_t count, Output out) {
    withLoops(matrix.element, [&](auto loops) { loops.dot(matrix, in, count, out); });
}

void addRowsHere(const Matrix& matrix, Input in, int64_t count, Output out) {
    withLoops(matrix.element, [&](auto loops) { loops.add(matrix, in, count, out); });
}

void widenHere(const Matrix& matrix, Output out) {
    withLoops(matrix.element, [&](auto loops) { loops.widen(matrix, out); });
}

void narrowHere(const float* values, int64_t count, Codec element, void* to) {
    int64_t at = 0;
    if (element == Codec::BFloat16) {
        constexpr hn::Rebind<hwy::bfloat16_t, Floats> halves;
        for (; at + lanes <= count; at += lanes)
            hn::StoreU(hn::DemoteTo(halves, nearestBFloat16(load(values + at))), halves,
                       static_cast<hwy::bfloat16_t*>(to) + at);
        std::copy(values + at, values + count, static_cast<c10::BFloat16*>(to) + at);
    } else if (element == Codec::Float16) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
        // Elsewhere Highway's conversion does not round to the nearest.
        constexpr hn::Rebind<hwy::float16_t, Floats> halves;
        for (; at + lanes <= count; at += lanes)
            hn::StoreU(hn::DemoteTo(halves, load(values + at)), halves,
                       static_cast<hwy::float16_t*>(to) + at);
#endif
        std::copy(values + at, values + count, static_cast<c10::Half*>(to) + at);
    } else {
        std::copy_n(values, count, static_cast<float*>(to));
    }
}

void multiplyByHere(float factor, float* values, int64_t count) {
    int64_t at = 0;
    for (; at + lanes <= count; at += lanes)
        hn::StoreU(hn::Mul(load(values + at), hn::Set(floats, factor)), floats, values + at);
    for (; at < count; ++at) values[at] *= factor;
}

InstructionSet instructionSetHere() {
    if (HWY_TARGET == HWY_AVX3) return InstructionSet::Avx512;
    return HWY_TARGET == HWY_AVX2 ? InstructionSet::Avx2 : InstructionSet::Other;
}

int64_t panelWidthHere() {
    return 2 * lanes;
}

void multiplyPanelHere(Input in, int64_t rows, const float* panel, int64_t depth, Output out) {
    constexpr decltype(&panelStrip<1>) strips[stripRows] = {&panelStrip<1>, &panelStrip<2>, &panelStrip<3>,
                                                            &panelStrip<4>, &panelStrip<5>, &panelStrip<6>};
    for (int64_t row = 0; row < rows; row += stripRows)
        strips[std::min(rows - row, stripRows) - 1]({in[row], in.stride}, panel, depth,
                                                    {out[row], out.stride});
}

}  // namespace
}  // namespace layerlane::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
// NOLINTEND(modernize-avoid-c-arrays)

#if HWY_ONCE
namespace layerlane::simd {

HWY_EXPORT(dotRowsHere);
HWY_EXPORT(addRowsHere);
HWY_EXPORT(widenHere);
HWY_EXPORT(narrowHere);
HWY_EXPORT(multiplyByHere);
HWY_EXPORT(instructionSetHere);
HWY_EXPORT(panelWidthHere);
HWY_EXPORT(multiplyPanelHere);

void dotRows(const Matrix& matrix, Input in, int64_t count, Output out) {
    HWY_DYNAMIC_DISPATCH(dotRowsHere)(matrix, in, count, out);
}

void addRows(const Matrix& matrix, Input in, int64_t count, Output out) {
    HWY_DYNAMIC_DISPATCH(addRowsHere)(matrix, in, count, out);
}

void widen(const Matrix& matrix, Output out) {
    HWY_DYNAMIC_DISPATCH(widenHere)(matrix, out);
}

void narrow(const float* values, int64_t count, Codec element, void* to) {
    HWY_DYNAMIC_DISPATCH(narrowHere)(values, count, element, to);
}

void multiplyBy(float factor, float* values, int64_t count) {
    HWY_DYNAMIC_DISPATCH(multiplyByHere)(factor, values, count);
}

InstructionSet instructionSet() {
    return HWY_DYNAMIC_DISPATCH(instructionSetHere)();
}

int64_t panelWidth() {
    return HWY_DYNAMIC_DISPATCH(panelWidthHere)();
}

void multiplyPanel(Input in, int64_t rows, const float* panel, int64_t depth, Output out) {
    HWY_DYNAMIC_DISPATCH(multiplyPanelHere)(in, rows, panel, depth, out);
}

}  // namespace layerlane::simd
#endif
