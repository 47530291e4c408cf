#pragma once

#include "core/kernels/cuda/source/numbers.h"

// From a router's logits to its choices and their weights. A block takes a token, and its threads take the
// experts in turn. Each finds its expert's rank by counting the better ones.
namespace layerlane::gpu {

using ForEachExpert = Array<float, mostRoutedExperts>;

struct RoutingMemory {
    ForEachExpert scores;
    /// What the experts are ranked by, and their groups.
    ForEachExpert merits;
    ForEachExpert groupMerits;
    /// The scores of those chosen, by rank.
    ForEachExpert chosen;
};

inline float infinity() {
    return floatOfBits(0x7f800000U);
}

/// NaN ranks first, as it does in LibTorch. Without an order, some ranks would have no expert.
inline float comparable(float merit) {
    return (bitsOfFloat(merit) & 0x7fffffffU) > 0x7f800000U ? infinity() : merit;
}

/// Of equals, the one with the lower number comes first.
inline int rankOf(const ForEachExpert& merits, int count, int own) {
    int rank = 0;
    for (int other = 0; other < count; ++other)
        rank += merits[other] > merits[own] || (merits[other] == merits[own] && other < own) ? 1 : 0;
    return rank;
}

inline float sumOf(const ForEachExpert& numbers, int count) {
    float sum = 0;
    for (int i = 0; i < count; ++i) sum += numbers[i];
    return sum;
}

inline void findScores(Codec type, const RoutingArguments& call, RoutingMemory& memory) {
    const int thread = threadAmong(blockThreads);
    const Index first = Index{runOf(blockThreads)} * call.experts;
    float largest = -infinity();
    for (int expert = 0; expert < call.experts && call.scores == Scores::Softmax; ++expert)
        largest = fmaxf(largest, read(type, call.logits, first + expert));
    for (int expert = thread; expert < call.experts; expert += blockThreads) {
        const float logit = read(type, call.logits, first + expert);
        memory.chosen[expert] = call.scores == Scores::Softmax ? expf(logit - largest)
                                : call.scores == Scores::Sigmoid
                                    ? sigmoidOf(logit)
                                    : sqrtf(logit > 20 ? logit : log1pf(expf(logit)));
    }
    waitForBlock();
    const float total = call.scores == Scores::Softmax ? sumOf(memory.chosen, call.experts) : 1;
    for (int expert = thread; expert < call.experts; expert += blockThreads) {
        memory.scores[expert] = memory.chosen[expert] / total;
        memory.merits[expert] =
            comparable(memory.scores[expert] + (call.bias != nullptr ? call.bias[expert] : 0));
    }
    waitForBlock();
}

inline void leaveOutGroups(const RoutingArguments& call, RoutingMemory& memory) {
    const int thread = threadAmong(blockThreads);
    const int members = call.experts / call.groups;
    for (int group = thread; group < call.groups; group += blockThreads) {
        float best = -infinity();
        float second = best;
        for (int expert = group * members; expert < (group + 1) * members; ++expert) {
            second = fmaxf(second, fminf(best, memory.merits[expert]));
            best = fmaxf(best, memory.merits[expert]);
        }
        memory.groupMerits[group] = comparable(best + second);
    }
    waitForBlock();
    for (int expert = thread; expert < call.experts; expert += blockThreads) {
        if (rankOf(memory.groupMerits, call.groups, expert / members) >= call.keptGroups)
            memory.merits[expert] = -infinity();
    }
    waitForBlock();
}

inline void runKernel(const Variant& variant, const RoutingArguments& call) {
    auto& memory = sharedMemory<RoutingMemory>();
    const int thread = threadAmong(blockThreads);
    const Index first = Index{runOf(blockThreads)} * call.chosen;
    findScores(variant.values, call, memory);
    if (call.groups > call.keptGroups) leaveOutGroups(call, memory);
    for (int expert = thread; expert < call.experts; expert += blockThreads) {
        const int rank = rankOf(memory.merits, call.experts, expert);
        if (rank >= call.chosen) continue;
        call.choices[first + rank] = expert;
        memory.chosen[rank] = memory.scores[expert];
    }
    waitForBlock();
    // Unlike a softmax's, the other scores may all be 0.
    const float total =
        call.normalises ? sumOf(memory.chosen, call.chosen) + (call.scores == Scores::Softmax ? 0 : 1e-20F)
                        : 1;
    for (int rank = thread; rank < call.chosen; rank += blockThreads)
        call.weights[first + rank] = memory.chosen[rank] / total * call.scale;
}

}  // namespace layerlane::gpu
