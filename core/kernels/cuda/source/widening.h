#pragma once

#include "core/kernels/cuda/source/numbers.h"

// Writes a stored matrix out in the type that is computed in, scales applied, in one pass. A thread takes a
// pack.
namespace layerlane::gpu {

LAYERLANE_INLINE void runKernel(const Variant& variant, const WideningArguments& call) {
    const codec::Matrix& matrix = call.matrix;
    const int packsPerRow = (matrix.columns + packElements - 1) / packElements;
    // No matrix has more packs than this type can count.
    const auto thread = static_cast<unsigned>(threadNumber());
    const auto row = static_cast<int>(thread / packsPerRow);
    const auto column = static_cast<int>(thread % packsPerRow * packElements);
    if (row >= matrix.rows) return;
    const Index first = Index{row} * matrix.columns + column;
    const int available = matrix.columns - column;
    const bool isInWords = isReadInWords(variant.weights);
    Floats values = isInWords ? decode(variant.weights.codec, readWeights(variant, matrix, row, column))
                              : codec::decodePack(variant.weights, matrix, row, column);
    const float scale = isInWords ? codec::scalingAt(variant.weights, matrix, row, column).scale : 1;
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i) {
        values[i] *= scale;
        if (!variant.isAligned && i < available) write(variant.values, call.output, first + i, values[i]);
    }
    if (variant.isAligned) writePack(variant.values, call.output, first, values);
}

}  // namespace layerlane::gpu
