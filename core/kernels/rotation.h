#pragma once

#include <ATen/core/Tensor.h>

#include <array>

#include "core/kernels/cuda/own_kernels.h"

namespace layerlane {

/// Applies a rotary embedding. Apart from result(), its functions are those that gpu::compute() needs.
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

    std::array<at::Tensor*, 3> tensors() { return {&heads, &cosines, &sines}; }
    gpu::KernelName name() const;
    at::Tensor launch(gpu::Launcher launcher) const;
    at::Tensor plain() const;
    RotationCall trial() const;
};

}  // namespace layerlane
