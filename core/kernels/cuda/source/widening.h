#pragma once

#include "core/kernels/cuda/source/numbers.h"

// Writes a stored matrix out in the type that is computed in, scales applied, in one pass. A thread takes a
// pack.
namespace layerlane::gpu {

inline void runKernel(const Variant& variant, const WideningArguments& call) {
    const MatrixArguments& matrix = call.matrix;
    const int packsPerRow = (matrix.width + packElements - 1) / packElements;
    // A matrix is widened in tiles, whose packs an int can count.
    const int thread = static_cast<int>(threadNumber());
    const int row = thread / packsPerRow;
    const int column = thread % packsPerRow * packElements;
    if (row >= matrix.rows) return;
    const Index first = Index{row} * matrix.width + column;
    const int available = matrix.width - column;
    Floats values = decode(variant.weights,
                           readPack(variant.weights, matrix.weights, first, variant.isAligned, available));
    const float scale = scaleAt(variant, matrix, row, column);
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i) {
        values[i] *= scale;
        if (!variant.isAligned && i < available) write(variant.values, call.output, first + i, values[i]);
    }
    if (variant.isAligned) writePack(variant.values, call.output, first, values);
}

}  // namespace layerlane::gpu
