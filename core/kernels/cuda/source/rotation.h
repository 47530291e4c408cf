#pragma once

#include "core/kernels/cuda/source/numbers.h"

// Applies a rotary embedding, rounding where transformers does. A warp takes one head of one token.
namespace layerlane::gpu {

inline void runKernel(const Variant& variant, const RotationArguments& call) {
    const Codec type = variant.values;
    const Index vector = threadNumber() / warpThreads;
    const Index head = vector % call.heads;
    const Index token = vector / call.heads % call.tokens;
    const Index sequence = vector / call.heads / call.tokens;
    if (sequence >= call.batch) return;
    const Index from = sequence * call.batchStride + token * call.tokenStride + head * call.headStride;
    const Index table = sequence * call.tableStride + token * call.width;
    const int distance = call.pairsNeighbours ? 1 : call.width / 2;
    for (int i = static_cast<int>(threadNumber() % warpThreads); i < call.size; i += warpThreads) {
        float value = read(type, call.input, from + i);
        if (i < call.width) {
            const bool isFirstOfPair = call.pairsNeighbours ? i % 2 == 0 : i < distance;
            const float partner = isFirstOfPair ? -read(type, call.input, from + i + distance)
                                                : read(type, call.input, from + i - distance);
            value = rounded(type, value * read(type, call.cosines, table + i)) +
                    rounded(type, partner * read(type, call.sines, table + i));
        }
        write(type, call.output, vector * call.size + i, value);
    }
}

}  // namespace layerlane::gpu
