#pragma once

#include <ATen/core/Tensor.h>

namespace layerlane {

/// Applies a rotary embedding.
struct RotationCall {
    /// [batch, tokens, heads, size]
    at::Tensor heads;
    /// [batch or 1, tokens, 1, width]. Elements of a head past that width are left as they are.
    at::Tensor cosines;
    at::Tensor sines;
    /// Whether an element turns with its neighbour, rather than with its match in the other half.
    bool pairsNeighbours = false;

    /// The turned heads: by a kernel of our own where there is one, and otherwise by plain().
    at::Tensor result() const;
    /// By LibTorch's operators.
    at::Tensor plain() const;
    /// Whether the tensors are laid out as our kernels need.
    bool suitsKernels() const;
};

}  // namespace layerlane
