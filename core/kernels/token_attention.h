#pragma once

#include <ATen/core/Tensor.h>

namespace layerlane {

/// Attention for one new token on the CPU, reading the cache in its own dtype. `queries` and the result are
/// [batch, key heads, group, size], and `keys` and `values` [batch, key heads, tokens, size]. `visible` is a
/// bool [batch, tokens], or undefined if all are.
at::Tensor attendToCache(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                         const at::Tensor& visible, double scale);

}  // namespace layerlane
