#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <cstdint>

#include "core/kernels/cuda/own_kernels.h"
#include "core/kernels/weight_rows.h"

namespace layerlane::gpu {

/// input [..., inputs] × the matrix's transpose + bias, on a GPU, in the input's dtype. The matrix must be
/// contiguous, and not stored transposed. `bias` may be undefined. A few tokens are multiplied by our kernel;
/// more go to cuBLAS, for which a stored matrix is widened in tiles.
at::Tensor multiply(const at::Tensor& input, const WeightRows& matrix, const at::Tensor& bias);

// The calls of the two kernels, in the form that compute() takes.

struct ProductCall {
    /// Contiguous, with at most `mostTokens` vectors.
    at::Tensor input;
    WeightRows matrix;
    at::Tensor bias;

    std::array<at::Tensor*, 4> tensors() { return {&input, &matrix.values, &matrix.sides, &bias}; }
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    ProductCall trial() const;
};

struct WideningCall {
    WeightRows matrix;
    at::ScalarType dtype = at::kFloat;

    std::array<at::Tensor*, 2> tensors() { return {&matrix.values, &matrix.sides}; }
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    WideningCall trial() const;
};

}  // namespace layerlane::gpu
