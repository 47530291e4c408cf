#pragma once

#include <cstdint>

#include "core/kernels/cpu/simd.h"

// The inner loops of recurrent layers, in float32. They run on the calling thread.
namespace layerlane::simd {

/// The rows that these loops take are filled up to a multiple of so many numbers.
constexpr int64_t recurrenceMultiple = 16;

/// Some tokens of one head of a LinearAttention.
struct HeadScan {
    int64_t tokens = 0;
    int64_t keySize = 0;
    /// A row for each token, with a number for each row of the state.
    Input queries;
    Input keys;
    Input decays;
    const float* strengths = nullptr;
    bool isDeltaRule = true;
    /// A row for each token, which the result replaces.
    Output values;
};

/// Advances `columns` columns of the state, [keySize, columns].
void scanHead(const HeadScan& scan, Output state, int64_t columns);

/// Multiplies the numbers by `factor` / sqrt(the sum of their squares + `epsilon`).
void scaleToLength(float factor, float* numbers, int64_t count, float epsilon);

/// Adds taps[i] × rows[i] to `sums` for each i below `count`, over `columns` numbers.
void addProducts(Input taps, Input rows, int64_t count, float* sums, int64_t columns);

}  // namespace layerlane::simd
