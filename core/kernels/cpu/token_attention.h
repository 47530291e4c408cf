#pragma once

#include <ATen/core/Tensor.h>

namespace layerlane {

/// How the dot product of a query and a key becomes a score: it is multiplied by `scale`, and then capped.
struct Scoring {
    double scale = 1;
    /// Above 0, each score s becomes cap × tanh(s / cap), as in Gemma 2.
    double cap = 0;
};

/// Computes attention for one new token on the CPU, reading the KV cache in its own dtype.
///
/// `queries` and the result are [batch, key heads, group, size], where `group` query heads share each key
/// head. `keys` and `values` are [batch, key heads, tokens, size]. `visible` is a bool [batch, tokens] that
/// marks the tokens to attend to, or undefined for all. `bias` is a contiguous float32 [heads, tokens] that
/// is added to the scores, or undefined.
at::Tensor attendToCache(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                         const at::Tensor& visible, const at::Tensor& bias, Scoring scoring);

}  // namespace layerlane
