#pragma once

#include <cstdint>

#include "core/base/encoding.h"

// The small steps of a decoder's block, each in one pass over one vector, where LibTorch would take several
// operators. They round where transformers does, and run on the calling thread.
namespace layerlane::simd {

/// A vector's size must be a multiple of this.
constexpr int stepMultiple = 16;

/// The operands of one step, which all have numbers of one type: float32 or bfloat16.
struct VectorStep {
    Codec type = Codec::Float32;
    int64_t size = 0;
    const void* input = nullptr;
    void* output = nullptr;
};

/// Divides by the root mean square, and multiplies by `weights`.
void normalise(const VectorStep& step, const void* weights, float epsilon);
/// The same with `offset` added to each weight, and only the result rounded. `weights` may be null.
void normaliseWide(const VectorStep& step, const void* weights, float epsilon, float offset);
/// Turns each number of the first half of a head with its partner in the second. `step.size` is that of a
/// half, and the tables are as long as the head.
void rotateHalves(const VectorStep& step, const void* cosines, const void* sines);

}  // namespace layerlane::simd
