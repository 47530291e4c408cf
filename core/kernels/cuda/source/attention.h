#pragma once

#include "core/kernels/cuda/source/numbers.h"

// One token's attention, over a cache that is read once as it is stored. A block takes a segment of the keys
// for a few heads of queries that share them. Its threads form teams, which take the keys in turn, and each
// member of a team holds one pack of every vector.
namespace layerlane::gpu {

constexpr int keysInFlight = 4;
/// Stands for the largest of no scores. Unlike minus infinity, it can be subtracted from itself.
constexpr float lowestScore = -1e30F;

/// A softmax under way: values summed with weights of exp(score - largest), and the total of those weights.
struct Attended {
    Floats sums;
    float largest;
    float total;
};

template <typename Item>
using ForEachHead = Array<Item, mostHeadsAtOnce>;

/// The work of one thread.
struct KeyShare {
    int sequence;
    int keyHead;
    /// A thread past the end of a head repeats its first pack, with a query of zeros.
    int column;
    int end;
};

LAYERLANE_INLINE Floats cachedPack(const Variant& variant, const AttentionArguments& call,
                                   const CachedHeads& cache, const KeyShare& share, int position) {
    const Codec type = variant.weights.codec;
    const int row = lesser(position, share.end - 1) % cache.room;
    const Index first = cache.values.strides.at(share.sequence, row, share.keyHead) + share.column;
    Floats pack = decode(
        type, readPack(type, cache.values.numbers, first, variant.isAligned, call.size - share.column));
    if (type != Codec::Int8) return pack;
    const float scale =
        read(Codec::Float16, cache.scales.numbers,
             cache.scales.strides.at(share.sequence, row, share.keyHead) + share.column / call.scaleGroup);
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i) pack[i] *= scale;
    return pack;
}

/// Padding sees itself, since a query that sees nothing would come out as NaN.
inline bool isSeen(const AttentionArguments& call, const KeyShare& share, int position) {
    return position < share.end && (call.padding == nullptr || (call.isCausal && position == call.end - 1) ||
                                    call.padding[share.sequence * call.paddingStride + position]);
}

struct KeysInFlight {
    Array<Floats, keysInFlight> keys;
    Array<Floats, keysInFlight> values;
    Array<bool, keysInFlight> areSeen;
};

LAYERLANE_INLINE void attendTo(const Variant& variant, const AttentionArguments& call,
                               const KeysInFlight& some, const Floats& query, Attended& soFar) {
    Array<float, keysInFlight> scores;
    float largest = soFar.largest;
    LAYERLANE_UNROLL
    for (int key = 0; key < keysInFlight; ++key) {
        float product = 0;
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i) product = fmaf(query[i], some.keys[key][i], product);
        scores[key] = sumOverThreads(product, 1, variant.keyThreads) * call.scale;
        if (call.cap > 0) scores[key] = call.cap * tanhf(scores[key] / call.cap);
        if (some.areSeen[key]) largest = fmaxf(largest, scores[key]);
    }
    const float kept = expf(soFar.largest - largest);
    soFar.largest = largest;
    soFar.total *= kept;
    LAYERLANE_UNROLL
    for (int i = 0; i < packElements; ++i) soFar.sums[i] *= kept;
    LAYERLANE_UNROLL
    for (int key = 0; key < keysInFlight; ++key) {
        if (!some.areSeen[key]) continue;
        const float weight = expf(scores[key] - largest);
        soFar.total += weight;
        LAYERLANE_UNROLL
        for (int i = 0; i < packElements; ++i)
            soFar.sums[i] = fmaf(weight, some.values[key][i], soFar.sums[i]);
    }
}

/// This thread's part of its team's keys, for the heads from `firstHead` on.
LAYERLANE_INLINE ForEachHead<Attended> attendInTeam(const Variant& variant, const AttentionArguments& call,
                                                    int firstHead, int segment) {
    const int thread = threadAmong(blockThreads);
    const int teams = blockThreads / variant.keyThreads;
    const int column = thread % variant.keyThreads * packElements;
    const int segmentKeys = dividedUp(call.end - call.firstKey, call.segments);
    const int firstKey = call.firstKey + segment * segmentKeys;
    const KeyShare share{firstHead / call.heads, firstHead % call.heads / (call.heads / call.keyHeads),
                         column < call.size ? column : 0, lesser(firstKey + segmentKeys, call.end)};
    ForEachHead<Floats> queries{};
    ForEachHead<Attended> attended{};
    LAYERLANE_UNROLL
    for (int head = 0; head < variant.atOnce; ++head) {
        attended[head].largest = lowestScore;
        if (column >= call.size) continue;
        queries[head] = decode(variant.values, readPack(variant.values, call.queries,
                                                        Index{firstHead + head} * call.size + column,
                                                        variant.isAligned, call.size - column));
    }
    for (int start = firstKey; start < share.end; start += keysInFlight * teams) {
        KeysInFlight some;
        LAYERLANE_UNROLL
        for (int key = 0; key < keysInFlight; ++key) {
            const int position = start + key * teams + thread / variant.keyThreads;
            some.keys[key] = cachedPack(variant, call, call.keys, share, position);
            some.values[key] = cachedPack(variant, call, call.values, share, position);
            some.areSeen[key] = isSeen(call, share, position);
        }
        LAYERLANE_UNROLL
        for (int head = 0; head < variant.atOnce; ++head)
            attendTo(variant, call, some, queries[head], attended[head]);
    }
    return attended;
}

LAYERLANE_INLINE void attendToSegment(const Variant& variant, const AttentionArguments& call) {
    const int thread = threadAmong(blockThreads);
    const int segment = runOf(blockThreads) % call.segments;
    const int firstHead = runOf(blockThreads) / call.segments * variant.atOnce;
    const ForEachHead<Attended> own = attendInTeam(variant, call, firstHead, segment);
    auto& ofThreads = sharedMemory<ForEachHead<Array<Attended, blockThreads>>>();
    LAYERLANE_UNROLL
    for (int head = 0; head < variant.atOnce; ++head) ofThreads[head][thread] = own[head];
    waitForBlock();
    for (int result = thread; result < variant.atOnce * call.size; result += blockThreads) {
        const int head = result / call.size;
        const int i = result % call.size;
        float largest = lowestScore;
        for (int member = 0; member < blockThreads; member += variant.keyThreads)
            largest = fmaxf(largest, ofThreads[head][member].largest);
        float sum = 0;
        float total = 0;
        for (int member = i / packElements; member < blockThreads; member += variant.keyThreads) {
            const Attended& ofTeam = ofThreads[head][member];
            const float kept = expf(ofTeam.largest - largest);
            sum = fmaf(kept, ofTeam.sums[i % packElements], sum);
            total = fmaf(kept, ofTeam.total, total);
        }
        float* part = call.parts + (Index{firstHead + head} * call.segments + segment) * (call.size + 2);
        part[i] = sum;
        if (i > 0) continue;
        part[call.size] = largest;
        part[call.size + 1] = total;
    }
}

/// A thread takes one number of the output.
inline void joinSegments(Codec type, const AttentionArguments& call) {
    const int result = runOf(1);
    const int head = result / call.size;
    if (head >= call.batch * call.heads) return;
    const auto partAt = [&](int segment) {
        return call.parts + (Index{head} * call.segments + segment) * (call.size + 2);
    };
    const float sink = call.sinks != nullptr ? read(type, call.sinks, head % call.heads) : lowestScore;
    float largest = sink;
    for (int segment = 0; segment < call.segments; ++segment)
        largest = fmaxf(largest, partAt(segment)[call.size]);
    float sum = 0;
    float total = expf(sink - largest);
    for (int segment = 0; segment < call.segments; ++segment) {
        const float* part = partAt(segment);
        const float kept = expf(part[call.size] - largest);
        sum = fmaf(kept, part[result % call.size], sum);
        total = fmaf(kept, part[call.size + 1], total);
    }
    write(type, call.output, result, sum / total);
}

LAYERLANE_INLINE void runKernel(const Variant& variant, const AttentionArguments& call) {
    if (call.isJoining) {
        joinSegments(variant.values, call);
    } else {
        attendToSegment(variant, call);
    }
}

}  // namespace layerlane::gpu
