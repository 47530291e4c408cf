#pragma once

#include "core/kernels/cuda/source/gating.h"

// All the chosen experts of a layer at once. The choices stay on the card, where a table leads from each to
// its matrices. The down projections need all of the inner activations, so they are a second kernel.
namespace layerlane::gpu {

/// A choice that a hook has put out of range must not lead outside the table.
inline int expertAt(const ChosenExperts& chosen, int choice) {
    const Index expert = chosen.choices[choice];
    return expert >= 0 && expert < chosen.experts ? static_cast<int>(expert) : 0;
}

LAYERLANE_INLINE void runKernel(const Variant& variant, const ExpertInnerArguments& call) {
    const int inner = call.shape.inner;
    const int choices = call.chosen.tokens * call.chosen.chosen;
    const Tile tile = tileOf(variant, inner);
    if (tile.group >= choices) return;
    if (threadNumber() == 0) {
        for (int choice = 0; choice < choices; ++choice) ++call.tally[expertAt(call.chosen, choice)];
    }
    const ExpertProjections& expert = call.chosen.all[expertAt(call.chosen, tile.group)];
    const Inputs inputs{call.input, call.width, tile.group / call.chosen.chosen, call.chosen.tokens};
    const float result = innerOf(variant, call.shape, expert.gate, expert.up, inputs, tile);
    if (tile.token == 0 && tile.output < inner)
        write(variant.values, call.output, Index{tile.group} * inner + tile.output, result);
}

/// A token's choices are put in order by their expert's number and then by their rank, which is the order in
/// which experts that are called one by one are added. Gives the place of the one that follows `last`.
inline int nextInOrder(const ChosenExperts& chosen, int token, int last) {
    int next = chosen.experts * chosen.chosen;
    for (int rank = 0; rank < chosen.chosen; ++rank) {
        const int place = expertAt(chosen, token * chosen.chosen + rank) * chosen.chosen + rank;
        if (place > last && place < next) next = place;
    }
    return next;
}

LAYERLANE_INLINE void runKernel(const Variant& variant, const ExpertSumArguments& call) {
    const ChosenExperts& chosen = call.chosen;
    const Tile tile = tileOf(variant, call.width);
    if (tile.group >= chosen.tokens) return;
    float sum = 0;
    for (int done = 0, place = -1; done < chosen.chosen; ++done) {
        place = nextInOrder(chosen, tile.group, place);
        const int choice = tile.group * chosen.chosen + place % chosen.chosen;
        const Inputs inputs{call.input, call.inner, choice, choice + 1};
        sum += call.weights[choice] *
               projected(variant, chosen.all[place / chosen.chosen].down, call.width, 1, inputs, tile);
    }
    if (tile.token == 0 && tile.output < call.width)
        write(variant.values, call.output, Index{tile.group} * call.width + tile.output, sum);
}

}  // namespace layerlane::gpu
