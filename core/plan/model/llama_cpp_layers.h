#pragma once

#include <optional>
#include <string>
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
/// A pattern for the tensors in which GGUF keeps that projection, such as "up_proj", of all a block's
/// experts.
std::string_view ggufPatternOfExperts(std::string_view projection);
/// A GGUF's name as a pattern. Nothing if it has anything that a pattern, a list or the shell would take for
/// more than text.
std::optional<std::string> literalPattern(std::string_view name);
/// A pattern that any of these matches.
std::string oneOf(const std::vector<std::string>& patterns);

}  // namespace layerlane
