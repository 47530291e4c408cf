#pragma once

#include "core/kernels/cuda/source/numbers.h"

// The steps of layers that carry a state from token to token.
namespace layerlane::gpu {

// A delta-net or Mamba-2. Each column of a head's state is on its own. A block takes 32 columns, and its
// warps take their rows in turn.

/// Sums over a column's rows: the decayed state times the key and times the query, and their own products.
enum Overlap : unsigned char { StateKey, StateQuery, KeyKey, QueryQuery, KeyQuery, OverlapCount };
using Overlaps = Array<float, OverlapCount>;

/// The numbers of one token for one head.
struct RecurrentStep {
    Codec type;
    const RecurrenceArguments& call;
    int sequence;
    int token;
    int head;

    float ofKeyHead(const Heads& heads, int row) const {
        const int own = call.headsAreTiled ? head % call.keyHeads : head / (call.heads / call.keyHeads);
        return read(type, heads.numbers, heads.strides.at(sequence, token, own) + row);
    }
    float ofHead(Codec element, const Heads& heads, int index) const {
        return read(element, heads.numbers, heads.strides.at(sequence, token, head) + index);
    }
    float decay(int row) const {
        return expf(ofHead(Codec::Float32, call.logDecays, call.decaysEachKey ? row : 0));
    }
};

/// `column` is the state's first number in this thread's column. All threads of the block must call it
/// together.
inline Overlaps overlapsOf(const RecurrentStep& step, const float* column) {
    const RecurrenceArguments& call = step.call;
    const int thread = threadAmong(blockThreads);
    Overlaps own{};
    for (int row = thread / warpThreads; row < call.keySize && column != nullptr; row += blockWarps) {
        const float state = column[Index{row} * call.valueSize] * step.decay(row);
        const float key = step.ofKeyHead(call.keys, row);
        const float query = step.ofKeyHead(call.queries, row);
        own = {{fmaf(state, key, own[StateKey]), fmaf(state, query, own[StateQuery]),
                fmaf(key, key, own[KeyKey]), fmaf(query, query, own[QueryQuery]),
                fmaf(key, query, own[KeyQuery])}};
    }
    auto& ofThreads = sharedMemory<Array<Overlaps, blockThreads>>();
    ofThreads[thread] = own;
    waitForBlock();
    Overlaps all{};
    for (int other = thread % warpThreads; other < blockThreads; other += warpThreads) {
        LAYERLANE_UNROLL
        for (int sum = 0; sum < OverlapCount; ++sum) all[sum] += ofThreads[other][sum];
    }
    // The next token uses the same memory.
    waitForBlock();
    return all;
}

inline void runKernel(const Variant& variant, const RecurrenceArguments& call) {
    const int thread = threadAmong(blockThreads);
    const int blocks = dividedUp(call.valueSize, warpThreads);
    const int matrix = runOf(blockThreads) / blocks;
    const int index = runOf(blockThreads) % blocks * warpThreads + thread % warpThreads;
    float* column =
        index < call.valueSize ? call.state + Index{matrix} * call.keySize * call.valueSize + index : nullptr;
    for (int token = 0; token < call.tokens; ++token) {
        const RecurrentStep step{variant.values, call, matrix / call.heads, token, matrix % call.heads};
        const Overlaps sums = overlapsOf(step, column);
        if (column == nullptr) continue;
        const float keyScale = call.isDeltaRule ? 1 / sqrtf(sums[KeyKey] + call.epsilon) : 1;
        const float queryScale =
            call.isDeltaRule ? 1 / sqrtf((sums[QueryQuery] + call.epsilon) * static_cast<float>(call.keySize))
                             : 1;
        const float known = call.isDeltaRule ? keyScale * sums[StateKey] : 0;
        const float update = keyScale * step.ofHead(Codec::Float32, call.strengths, 0) *
                             (step.ofHead(variant.values, call.values, index) - known);
        for (int row = thread / warpThreads; row < call.keySize; row += blockWarps) {
            float& state = column[Index{row} * call.valueSize];
            state = fmaf(step.ofKeyHead(call.keys, row), update, state * step.decay(row));
        }
        if (thread >= warpThreads) continue;
        write(variant.values, call.output.numbers,
              call.output.strides.at(step.sequence, token, step.head) + index,
              queryScale * fmaf(update, sums[KeyQuery], sums[StateQuery]));
    }
}

/// A causal convolution. A thread takes a channel.
inline void runKernel(const Variant& variant, const ConvolutionArguments& call) {
    const Codec type = variant.values;
    const int channel = runOf(1) % call.channels;
    const int sequence = runOf(1) / call.channels;
    if (sequence >= call.batch) return;
    const int earlier = (call.width - 1) * call.dilation;
    const auto placeOf = [&](const Heads& heads, int token) {
        return heads.strides.at(sequence, token, 0) + channel;
    };
    // Of the earlier tokens and the new ones in a row.
    const auto numberAt = [&](int token) {
        return token < earlier ? read(type, call.history.numbers, placeOf(call.history, token))
                               : read(type, call.input.numbers, placeOf(call.input, token - earlier));
    };
    for (int token = 0; token < call.tokens; ++token) {
        float sum = call.bias != nullptr ? read(type, call.bias, channel) : 0;
        for (int tap = 0; tap < call.width; ++tap)
            sum = fmaf(read(type, call.weights, Index{channel} * call.width + tap),
                       numberAt(token + tap * call.dilation), sum);
        write(type, call.output.numbers, placeOf(call.output, token), sum);
    }
    for (int token = 0; token < earlier; ++token)
        write(type, call.history.numbers, placeOf(call.history, token), numberAt(token + call.tokens));
}

}  // namespace layerlane::gpu
