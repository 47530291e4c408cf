// Highway includes this file once for each instruction set.

#include "core/kernels/cpu/recurrence_loops.h"

#include <array>
#include <cmath>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/cpu/recurrence_loops.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which sets the target.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vector types' attributes.
HWY_BEFORE_NAMESPACE();
namespace layerlane::simd::HWY_NAMESPACE {
namespace {

#include "core/kernels/cpu/vectors.inc"

static_assert(recurrenceMultiple % lanes == 0);

/// The state's columns do not affect each other, so a strip of them goes through all the tokens while it is
/// in the nearest cache.
template <int Vectors>
void scanStrip(const HeadScan& scan, Output state, int64_t column) {
    for (int64_t token = 0; token < scan.tokens; ++token) {
        const float* const queries = scan.queries[token];
        const float* const keys = scan.keys[token];
        const float* const decays = scan.decays[token];
        float* const values = scan.values[token] + column;
        Vector updates[Vectors];
        Vector results[Vectors];
        HWY_UNROLL(4)
        for (int part = 0; part < Vectors; ++part) updates[part] = results[part] = hn::Zero(floats);
        for (int64_t row = 0; scan.isDeltaRule && row < scan.keySize; ++row) {
            const Vector key = hn::Set(floats, keys[row] * decays[row]);
            const float* const numbers = state[row] + column;
            HWY_UNROLL(4)
            for (int part = 0; part < Vectors; ++part)
                updates[part] = hn::MulAdd(key, load(numbers + part * lanes), updates[part]);
        }
        HWY_UNROLL(4)
        for (int part = 0; part < Vectors; ++part)
            updates[part] = hn::Mul(hn::Sub(load(values + part * lanes), updates[part]),
                                    hn::Set(floats, scan.strengths[token]));
        for (int64_t row = 0, rows = scan.keySize; row < rows; ++row) {
            const Vector decay = hn::Set(floats, decays[row]);
            const Vector key = hn::Set(floats, keys[row]);
            const Vector query = hn::Set(floats, queries[row]);
            float* const numbers = state[row] + column;
            HWY_UNROLL(4)
            for (int part = 0; part < Vectors; ++part) {
                const Vector next =
                    hn::MulAdd(key, updates[part], hn::Mul(load(numbers + part * lanes), decay));
                hn::StoreU(next, floats, numbers + part * lanes);
                results[part] = hn::MulAdd(query, next, results[part]);
            }
        }
        HWY_UNROLL(4)
        for (int part = 0; part < Vectors; ++part) hn::StoreU(results[part], floats, values + part * lanes);
    }
}

void scanHeadHere(const HeadScan& scan, Output state, int64_t columns) {
    // Strips would fetch a state that is still in memory in an order that the hardware does not foresee.
    for (int64_t at = 0; at < scan.keySize * state.stride; at += perCacheLine<float>)
        prefetch(state.data, at);
    int64_t column = 0;
    for (; column + 4 * lanes <= columns; column += 4 * lanes) scanStrip<4>(scan, state, column);
    for (; column < columns; column += lanes) scanStrip<1>(scan, state, column);
}

void scaleToLengthHere(float factor, float* numbers, int64_t count, float epsilon) {
    Vector squares = hn::Zero(floats);
    for (int64_t at = 0; at < count; at += lanes)
        squares = hn::MulAdd(load(numbers + at), load(numbers + at), squares);
    const Vector scale = hn::Set(floats, factor / std::sqrt(sumOf(squares) + epsilon));
    for (int64_t at = 0; at < count; at += lanes)
        hn::StoreU(hn::Mul(load(numbers + at), scale), floats, numbers + at);
}

void addProductsHere(Input taps, Input rows, int64_t count, float* sums, int64_t columns) {
    for (int64_t at = 0; at < columns; at += lanes) {
        Vector sum = load(sums + at);
        for (int64_t tap = 0; tap < count; ++tap)
            sum = hn::MulAdd(load(taps[tap] + at), load(rows[tap] + at), sum);
        hn::StoreU(sum, floats, sums + at);
    }
}

}  // namespace
}  // namespace layerlane::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
// NOLINTEND(modernize-avoid-c-arrays)

#if HWY_ONCE
namespace layerlane::simd {

HWY_EXPORT(scanHeadHere);
HWY_EXPORT(scaleToLengthHere);
HWY_EXPORT(addProductsHere);

void scanHead(const HeadScan& scan, Output state, int64_t columns) {
    HWY_DYNAMIC_DISPATCH(scanHeadHere)(scan, state, columns);
}

void scaleToLength(float factor, float* numbers, int64_t count, float epsilon) {
    HWY_DYNAMIC_DISPATCH(scaleToLengthHere)(factor, numbers, count, epsilon);
}

void addProducts(Input taps, Input rows, int64_t count, float* sums, int64_t columns) {
    HWY_DYNAMIC_DISPATCH(addProductsHere)(taps, rows, count, sums, columns);
}

}  // namespace layerlane::simd
#endif
