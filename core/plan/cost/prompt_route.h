#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "core/plan/layout.h"

namespace layerlane {

/// What to do about streamed blocks when a prompt has several chunks.
enum class Holding : uint8_t {
    /// Fetch each block once, and hold it, half at a time, while every chunk passes through.
    Always,
    /// Fetch it again for each chunk, which needs no room for it.
    Never,
    /// Hold them if the budgets have room.
    IfItFits,
};

/// A block's first half ends after its attention.
enum class BlockPart : uint8_t { Whole, FirstHalf, SecondHalf };

/// The order in which a prompt's chunks go through a decoder's blocks. All chunks finish one leg before any
/// starts the next, and wait in RAM in between. Each module gets the same inputs in any such order, so the
/// answer is the same.
struct PromptRoute {
    struct Leg {
        /// Positions in the list of blocks. The first leg also embeds the tokens, and the last gives the
        /// logits.
        size_t firstBlock = 0;
        size_t endBlock = 0;
        /// Whether it is one streamed block, or that part of one, whose weights are held while the leg lasts.
        bool holdsWeights = false;
        BlockPart part = BlockPart::Whole;
    };

    /// Empty if each chunk goes the whole way at once.
    std::vector<Leg> legs;
    /// The list of blocks, if there are legs.
    ModuleId blocks = rootModule;

    /// The route on which each streamed block is fetched once.
    static PromptRoute holdingBlocks(const Layout& layout);
    /// The legs through those blocks alone. There is at least one, and neither the first nor the last holds
    /// weights.
    std::vector<Leg> legsBetween(size_t firstBlock, size_t endBlock) const;
};

/// The part of `block` that its child is held with.
BlockPart partOf(const Outline& outline, ModuleId block, ModuleId child);
/// The size of that part's streamed weights, on each device that they are fetched to.
std::map<Lane, int64_t> streamedBytes(const Layout& layout, ModuleId block, BlockPart part);

}  // namespace layerlane
