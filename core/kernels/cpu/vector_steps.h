#pragma once

#include <cstdint>

#include "core/base/encoding.h"

// The small steps of a decoder's block, each in one pass over one vector, where LibTorch would take several
// operators. They round where transformers does, and run on the calling thread.
namespace layerlane::simd {

/// Whether these functions take vectors of this type and size.
constexpr bool suitsVectorSteps(Codec type, int64_t size) {
    return (type == Codec::Float32 || type == Codec::BFloat16) && size > 0 && size % 16 == 0;
}

/// The operands of one step, which all have numbers of one type.
struct VectorStep {
    Codec type = Codec::Float32;
    int64_t size = 0;
    const void* input = nullptr;
    void* output = nullptr;
};

/// Divides by the root mean square, and multiplies by `weights`.
void normalise(const VectorStep& step, const void* weights, float epsilon);
/// Turns each number of the first half of a head with its partner in the second. `step.size` is that of a
/// half, and the tables are as long as the head.
void rotateHalves(const VectorStep& step, const void* cosines, const void* sines);

}  // namespace layerlane::simd
