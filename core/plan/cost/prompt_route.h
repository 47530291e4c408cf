#pragma once

#include <cstdint>
#include <vector>

#include "core/plan/layout.h"

namespace layerlane {

/// What to do about streamed blocks when a prompt has several chunks.
enum class Holding : uint8_t {
    /// Fetch each block once, and hold it while every chunk passes through.
    Always,
    /// Fetch it again for each chunk, which needs no room for it.
    Never,
    /// Hold them if the budgets have room.
    IfItFits,
};

/// The order in which a prompt's chunks go through a decoder's blocks. All chunks finish one leg before any
/// starts the next, and wait in RAM in between. Each module gets the same inputs in any such order, so the
/// answer is the same.
struct PromptRoute {
    struct Leg {
        /// Positions in the list of blocks. The first leg also embeds the tokens, and the last gives the
        /// logits.
        size_t firstBlock = 0;
        size_t endBlock = 0;
        /// Whether it is one streamed block, whose weights are held for as long as the leg takes.
        bool holdsWeights = false;
    };

    /// Empty if each chunk goes the whole way at once.
    std::vector<Leg> legs;
    /// The list of blocks, if there are legs.
    ModuleId blocks = rootModule;

    /// The route on which each streamed block is fetched once.
    static PromptRoute holdingBlocks(const Layout& layout);
};

}  // namespace layerlane
