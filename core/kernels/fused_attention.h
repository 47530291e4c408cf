#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

#include "core/device/gpu_backend.h"

namespace layerlane {

/// The axes of a tensor that is [batch, heads, tokens, size].
constexpr int64_t headAxis = 1;
constexpr int64_t tokenAxis = 2;

/// One call of scaled dot-product attention. Queries, keys and values are [batch, heads, tokens, size], and
/// there may be fewer heads of keys and values than of queries.
struct AttentionCall {
    at::Tensor queries;
    at::Tensor keys;
    at::Tensor values;
    /// A mask as at::scaled_dot_product_attention() takes it (bool, or added to the scores), or undefined.
    at::Tensor mask;
    bool isCausal = false;
    /// Multiplies the scores. The default is 1 / sqrt(size).
    std::optional<double> scale;
};

/// Computes the attention, as [batch, heads, tokens, size], without holding a score for every pair of tokens.
///
/// On a GPU, LibTorch does hold all the scores when its fused kernels cannot take a call: with grouped heads
/// and a mask or float32, with unusual head sizes, and with bfloat16 before Ampere. This function splits or
/// converts such a call into ones that the fused kernels take.
at::Tensor attendFused(const AttentionCall& call);
/// The same, given what the device's fused kernels accept.
at::Tensor attendFused(const AttentionCall& call, const AttentionKernels& kernels);

}  // namespace layerlane
