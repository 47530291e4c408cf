#pragma once

#include <ATen/core/Tensor.h>

namespace layerlane {

/// What becomes of the product of a query and a key.
struct Scoring {
    double scale = 1;
    /// Scores are then squeezed to within this, unless it is 0.
    double cap = 0;
};

/// Attention for one new token on the CPU, reading the cache in its own dtype. `queries` and the result are
/// [batch, key heads, group, size], and `keys` and `values` [batch, key heads, tokens, size]. `visible` is a
/// bool [batch, tokens], or undefined if all are. `bias`, a contiguous float32 [heads, tokens], is added if
/// it is defined.
at::Tensor attendToCache(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                         const at::Tensor& visible, const at::Tensor& bias, Scoring scoring);

}  // namespace layerlane
