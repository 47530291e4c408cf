#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/plan/model/outline.h"

namespace layerlane {

/// A decoder's modules as llama.cpp groups them. Dormant ones are left out, since it does not load them
/// either.
struct LlamaCppLayers {
    explicit LlamaCppLayers(const Outline& outline);

    struct Block {
        ModuleId id = rootModule;
        /// The module that decides the block's device: the first with a cache or a state, or else the block.
        ModuleId attention = rootModule;
        /// Its modules in order, without any that are below one which holds experts.
        std::vector<ModuleId> parts;
    };

    std::vector<Block> blocks;
    /// The modules with tensors that are in no block, such as the table of tokens and the head.
    std::vector<ModuleId> others;
};

/// What GGUF calls a module of a block, such as "attn_q", if that is known.
std::optional<std::string_view> ggufNameInBlock(const Outline& outline, ModuleId block, ModuleId id);

}  // namespace layerlane
