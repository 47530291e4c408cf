#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "core/kernels/cuda/own_kernels.h"
#include "core/kernels/weight_rows.h"

namespace layerlane::gpu {

/// The weights of a linear layer.
struct LinearWeights {
    /// Contiguous. If its rows are inputs, it must start at the first.
    WeightRows matrix;
    /// Contiguous and in the type that is computed in, or undefined.
    at::Tensor bias;
    bool rowsAreInputs = storesTranspose(matrix.encoding.codec);

    int64_t inputs() const { return rowsAreInputs ? matrix.rows() : matrix.columns(); }
    int64_t outputs() const { return rowsAreInputs ? matrix.columns() : matrix.rows(); }
    /// Those of some outputs, which must be its rows.
    LinearWeights someOutputs(int64_t first, int64_t count) const;
    /// Whether our kernel multiplies so many tokens of that type, rather than cuBLAS.
    bool suitsKernelFor(at::ScalarType dtype, int64_t tokens) const;

    /// For one token of that type.
    Variant variantFor(at::ScalarType dtype) const;
    Projection projection() const { return {matrix.planes(), addressOf(bias)}; }
    KernelOperands::List tensors() { return {&matrix.values, &matrix.sides, &bias}; }
    /// Its first few rows, on `device`.
    LinearWeights trial(c10::Device device) const;
};

/// From `input`, [..., inputs], to [..., outputs] in the same dtype, on a GPU. A few tokens are multiplied by
/// our kernel; more go to cuBLAS, for which a stored matrix is widened in tiles. With `interleavedHeadSize`,
/// the result is withPairsSeparated().
at::Tensor multiply(const at::Tensor& input, LinearWeights weights, int64_t interleavedHeadSize = 0);

/// Completes a variant for this contiguous input.
Variant withRoomFor(const at::Tensor& input, Variant variant);
/// The threads for so many groups of tiles, each of which covers all the outputs.
int64_t threadsFor(const Variant& variant, int64_t outputs, int64_t groups);
inline int64_t tokensOf(const at::Tensor& input) {
    return input.numel() / input.size(-1);
}
/// Uninitialised, with `outputs` for the input's last dimension.
at::Tensor outputFor(const at::Tensor& input, int64_t outputs);

struct ProductCall {
    using Arguments = ProductArguments;

    /// Contiguous.
    at::Tensor input;
    LinearWeights weights;
    int64_t interleavedHeadSize = 0;

    KernelOperands operands() {
        return {{&input, &weights.matrix.values, &weights.matrix.sides, &weights.bias}};
    }
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    ProductCall trial(c10::Device device) const;
};

struct WideningCall {
    using Arguments = WideningArguments;

    WeightRows matrix;
    at::ScalarType dtype = at::kFloat;

    KernelOperands operands() { return {{&matrix.values, &matrix.sides}}; }
    KernelName name() const;
    at::Tensor launch(Launcher launcher) const;
    at::Tensor plain() const;
    WideningCall trial(c10::Device device) const;
};

}  // namespace layerlane::gpu
