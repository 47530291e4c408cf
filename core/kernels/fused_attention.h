#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

#include "core/device/gpu_backend.h"

namespace layerlane {

/// One call of scaled dot-product attention. Queries, keys and values are [batch, heads, tokens, size], and
/// there may be fewer heads of keys and values than of queries.
struct AttentionCall {
    at::Tensor queries;
    at::Tensor keys;
    at::Tensor values;
    /// As LibTorch takes it; or undefined.
    at::Tensor mask;
    bool isCausal = false;
    std::optional<double> scale;
};

/// Attends without tokens² memory. On a GPU, LibTorch writes out all scores whenever its fused kernels do not
/// take a call as it stands: for grouped heads with a mask or in float32, for odd head sizes, and for
/// bfloat16 before Ampere. This hands such a call over in parts that they do take.
at::Tensor attendFused(const AttentionCall& call);
at::Tensor attendFused(const AttentionCall& call, const AttentionKernels& kernels);

}  // namespace layerlane
