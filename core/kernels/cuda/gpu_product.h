#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <cstdint>

#include "core/kernels/cuda/own_kernels.h"

namespace layerlane::gpu {

/// A Linear's weight as it is stored: contiguous `values` [outputs, inputs], each of which stands for itself
/// times the scale of its block.
struct Matrix {
    at::Tensor values;
    /// Contiguous float32 with a row for each `blockRows` rows; undefined if there are no scales.
    at::Tensor scales;
    int64_t blockRows = 1;
    /// 0 if a block takes whole rows.
    int64_t blockColumns = 0;
    /// For a part of a matrix, where it starts in the whole, which `scales` is still of.
    int64_t firstRow = 0;

    Matrix part(int64_t first, int64_t rows) const;
};

/// input [..., inputs] × the matrix's transpose + bias, on a GPU, in the input's dtype. `bias` may be
/// undefined. A few tokens are multiplied by our kernel; more go to cuBLAS, for which a stored matrix is
/// widened in tiles.
at::Tensor multiply(const at::Tensor& input, const Matrix& matrix, const at::Tensor& bias);

// The calls of the two kernels, in the form that compute() takes.

struct ProductCall {
    /// Contiguous, with at most `mostTokens` vectors.
    at::Tensor input;
    Matrix matrix;
    at::Tensor bias;

    std::array<at::Tensor*, 4> tensors() { return {&input, &matrix.values, &matrix.scales, &bias}; }
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    ProductCall trial() const;
};

struct WideningCall {
    Matrix matrix;
    at::ScalarType dtype = at::kFloat;

    std::array<at::Tensor*, 2> tensors() { return {&matrix.values, &matrix.scales}; }
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    WideningCall trial() const;
};

}  // namespace layerlane::gpu
