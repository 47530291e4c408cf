// Public header.
#pragma once

#include <cstdint>

namespace layerlane {

/// How a module treats its children's outputs, which decides whether they must come back to its device.
enum class ModuleRole : uint8_t {
    /// It may compute with them, so they come back.
    Plain,
    /// It only holds its children, and its parent calls them.
    List,
    /// It takes them on whatever device they are and hands them on, so nothing travels back.
    Pipeline,
};

/// What a module needs besides weights. Amounts add up along the path from the root to whatever runs.
struct ModuleDemands {
    /// Keys and values kept for each token of each sequence.
    int64_t cacheBytesPerToken = 0;
    /// The most tokens that it keeps; 0 for all.
    int64_t cacheWindow = 0;
    /// Activations, for each token of a call.
    int64_t workingBytesPerToken = 0;
    /// Masks, for each pair of tokens of a sequence, when padding or a window calls for them.
    int64_t workingBytesPerTokenPair = 0;
    /// Logits, for each position whose logits are wanted.
    int64_t workingBytesPerOutput = 0;
    /// It looks rows up, rather than multiplying by its whole weight.
    bool gathersRows = false;
};

}  // namespace layerlane
