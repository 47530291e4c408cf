#pragma once

#include "core/kernels/cuda/source/tiles.h"

// A Linear on a few tokens, and the widening of its matrix for more.
namespace layerlane::gpu {

LAYERLANE_INLINE void runKernel(const Variant& variant, const ProductArguments& call) {
    const Tile tile = tileOf(variant, call.outputs);
    const Inputs inputs{call.input, inputsOf(variant, call.projection.matrix), tile.group * variant.atOnce,
                        call.tokens};
    if (inputs.firstToken >= call.tokens) return;
    const float result = projected(variant, call.projection, call.outputs, 1, inputs, tile);
    const int token = inputs.firstToken + tile.token;
    if (tile.token >= variant.atOnce || token >= call.tokens || tile.output >= call.outputs) return;
    int place = tile.output;
    if (const int size = call.interleavedHeadSize; size > 0)
        place = place / size * size + place % 2 * (size / 2) + place % size / 2;
    write(variant.values, call.output, Index{token} * call.outputs + place, result);
}

/// Writes a stored matrix out in the type that is computed in, scales applied. A thread takes a pack.
LAYERLANE_INLINE void runKernel(const Variant& variant, const WideningArguments& call) {
    const Matrix& matrix = call.matrix;
    const int packsPerRow = dividedUp(matrix.columns, packElements);
    // No matrix has more packs than this type can count.
    const auto thread = static_cast<unsigned>(threadNumber());
    const auto row = static_cast<int>(thread / packsPerRow);
    const auto column = static_cast<int>(thread % packsPerRow * packElements);
    if (row >= matrix.rows) return;
    const Index first = Index{row} * matrix.columns + column;
    const int available = matrix.columns - column;
    const bool isInWords = isReadInWords(variant.weights);
    const WordRow words = wordRowOf(variant, matrix, row);
    Floats values = isInWords
                        ? decodeWords(variant, words, column, readWeights(variant, matrix, words, column))
                        : decodeCodes(variant.weights, matrix, row, column);
    const float scale = isInWords ? codec::scalingAt(variant.weights, matrix, row, column).scale : 1;
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i) {
        values[i] *= scale;
        if (!variant.isAligned && i < available) write(variant.values, call.output, first + i, values[i]);
    }
    if (variant.isAligned) writePack(variant.values, call.output, first, values);
}

}  // namespace layerlane::gpu
