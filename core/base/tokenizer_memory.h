#pragma once

#include <cstdint>

namespace layerlane {

/// The RAM that a model's tokenizer takes, in bytes. No allocator of tensors sees it.
struct TokenizerMemory {
    int64_t held = 0;
    /// The most while its files are parsed, which is before any weight is placed.
    int64_t whileLoading = 0;
};

}  // namespace layerlane
