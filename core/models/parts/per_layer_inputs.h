#pragma once

#include "core/models/parts/chain.h"

namespace layerlane {

/// Gemma 4's second embedding, which gives each block a small vector of its own for every token.
struct PerLayerInputs {
    int64_t hidden = 0;
    int64_t layers = 0;
    int64_t vocabulary = 0;
    /// Of one block's vector.
    int64_t width = 0;
    double epsilon = 1e-6;
    Activation activation;

    /// Adds the table and its projection, and returns the steps that follow the usual embedding.
    Steps addToStack(Stack& stack) const;
    /// Adds a block's children for it, and returns the step that mixes the vector into the hidden state.
    Step addToBlock(Chain& block, int64_t layer) const;
};

}  // namespace layerlane
