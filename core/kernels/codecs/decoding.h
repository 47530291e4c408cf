#pragma once

#include "core/kernels/codecs/gguf_blocks.h"
#include "core/kernels/codecs/grouped.h"
#include "core/kernels/codecs/packed.h"

namespace layerlane::codec {

/// The bytes of a row of this many weights, in one of GGUF's types.
constexpr Index rowBytesOf(Codec codec, Index weights) {
    return weights / blockOf(codec).weights * blockOf(codec).bytes;
}

/// The true values of the pack that starts at `column`, which is a multiple of packElements. It decodes every
/// encoding, and gives the same bits on a card as on the CPU.
LAYERLANE_INLINE Floats decodePack(const Encoding& encoding, const Matrix& matrix, int row, int column) {
    if (encoding.codec == Codec::PackedBFloat16) return unpackBFloat16(packedRowOf(matrix, row), column);
    Floats values;
    if (isGgufBlocks(encoding.codec)) {
        const Byte* blocks = matrix[PlaneRole::Values] + row * rowBytesOf(encoding.codec, matrix.columns);
        values = floatsOf(unpackBlocks(encoding.codec, blocks, column));
        if (!encoding.hasGlobalScale) return values;
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i) values[i] *= floatAt(matrix, PlaneRole::GlobalScale, 0);
    } else if (storesTranspose(encoding.codec)) {
        const int group = groupOf(encoding, matrix, matrix.firstRow + row, matrix.allRows);
        values = transposedCodesAt(encoding, matrix, row, column);
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i) {
            const Scaling scaling = transposedScalingAt(encoding, matrix, group, column + i);
            values[i] = (values[i] - scaling.zero) * scaling.scale;
        }
    } else {
        values = codesAt(encoding, matrix, row, column);
        Scaling scaling{};
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i) {
            if (i == 0 || (scalesEachWeight(encoding) && column + i < matrix.columns))
                scaling = scalingAt(encoding, matrix, row, column + i);
            values[i] = (values[i] - scaling.zero) * scaling.scale;
        }
    }
    return values;
}

}  // namespace layerlane::codec
