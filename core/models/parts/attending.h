#pragma once

#include <cstdint>
#include <vector>

#include "core/kernels/cpu/token_attention.h"
#include "core/models/parts/kv_cache.h"

namespace layerlane {

/// Attention's arithmetic, with no weights. Nothing in it takes tokens² memory.
struct Attending {
    Scoring scoring;
    /// Whether a query sees only up to itself, being among the last of the keys' tokens.
    bool isCausal = true;
    /// How far back it then sees; 0 for all the way.
    int64_t window = 0;
    /// [batch, keys], 0 for padding; or undefined.
    at::Tensor padding;
    /// As keyword::positionBias; or undefined.
    at::Tensor bias;

    /// From queries [batch, tokens, heads, size] to [batch, tokens, heads × size]. There may be fewer heads
    /// of keys.
    at::Tensor operator()(const at::Tensor& queries, const KeysAndValues& seen) const;
    /// The same for one row that holds several sequences, each of which sees only itself.
    at::Tensor withinEach(const std::vector<int64_t>& lengths, const at::Tensor& queries,
                          const KeysAndValues& seen) const;
};

}  // namespace layerlane
