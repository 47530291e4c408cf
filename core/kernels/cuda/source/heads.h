#pragma once

#include "core/kernels/cuda/source/numbers.h"

// Applies a rotary embedding to queries and keys, rounding where transformers does, and writes keys and
// values to their caches. A warp takes one head of one token.
namespace layerlane::gpu {

struct HeadPlace {
    int sequence;
    int token;
    int head;
};

inline float numberOfHead(Codec type, const HeadsArguments& call, const HeadTransfer& part,
                          const HeadPlace& place, int i) {
    const Index from = part.from.strides.at(place.sequence, place.token, place.head);
    const float value = read(type, part.from.numbers, from + i);
    if (!part.isTurned || i >= call.width) return value;
    const Index table = place.sequence * call.tableStride + Index{place.token} * call.width;
    const int distance = call.pairsNeighbours ? 1 : call.width / 2;
    const bool isFirstOfPair = call.pairsNeighbours ? i % 2 == 0 : i < distance;
    const float partner = isFirstOfPair ? -read(type, part.from.numbers, from + i + distance)
                                        : read(type, part.from.numbers, from + i - distance);
    return rounded(type, rounded(type, value * read(type, call.cosines, table + i)) +
                             rounded(type, partner * read(type, call.sines, table + i)));
}

/// Of two magnitudes. NaN counts as the largest, so that a scale stays as broken as its numbers.
inline float largerMagnitude(float first, float second) {
    return bitsOfFloat(first) > bitsOfFloat(second) ? first : second;
}

LAYERLANE_INLINE void transferHead(Codec type, const HeadsArguments& call, const HeadTransfer& part,
                                   const HeadPlace& place) {
    const int thread = threadAmong(warpThreads);
    const CachedHeads& to = part.to;
    const int row = (part.firstRow + place.token) % to.room;
    const Index start = to.values.strides.at(place.sequence, row, place.head);
    if (to.scales.numbers == nullptr) {
        for (int i = thread; i < call.size; i += warpThreads)
            write(type, to.values.numbers, start + i, numberOfHead(type, call, part, place, i));
        return;
    }
    // As HeadTensor::inInt8() does.
    for (int group = 0; group * call.scaleGroup < call.size; ++group) {
        const int first = group * call.scaleGroup + thread;
        const int end = (group + 1) * call.scaleGroup;
        float largest = 0;
        for (int i = first; i < end; i += warpThreads)
            largest = largerMagnitude(largest, fabsf(numberOfHead(type, call, part, place, i)));
        LAYERLANE_UNROLL
        for (int partner = warpThreads / 2; partner > 0; partner /= 2)
            largest = largerMagnitude(largest, exchange(largest, partner));
        const float scale = rounded(Codec::Float16, largerMagnitude(largest / 127, 0x1p-24F));
        if (thread == 0)
            write(Codec::Float16, to.scales.numbers,
                  to.scales.strides.at(place.sequence, row, place.head) + group, scale);
        for (int i = first; i < end; i += warpThreads) {
            const float code = rintf(numberOfHead(type, call, part, place, i) / scale);
            static_cast<signed char*>(to.values.numbers)[start + i] =
                static_cast<signed char>(fminf(fmaxf(code, -127), 127));
        }
    }
}

LAYERLANE_INLINE void runKernel(const Variant& variant, const HeadsArguments& call) {
    const int allHeads = call.parts[0].heads + call.parts[1].heads + call.parts[2].heads;
    const int vector = runOf(warpThreads);
    HeadPlace place{vector / allHeads / call.tokens, vector / allHeads % call.tokens, vector % allHeads};
    if (place.sequence >= call.batch) return;
    LAYERLANE_UNROLL
    for (int part = 0; part < 3; ++part) {
        if (place.head >= 0 && place.head < call.parts[part].heads)
            transferHead(variant.values, call, call.parts[part], place);
        place.head -= call.parts[part].heads;
    }
}

}  // namespace layerlane::gpu
