#pragma once

#include "core/kernels/product.h"
#include "core/nn/weight.h"

// What the built-in layers do with a weight matrix. These work whether the weight is a plain tensor or a
// StoredMatrix.
namespace layerlane {

struct ScaledBlocks;

/// Multiplies `input`, [..., inputs], by `weight` and adds `bias`, which may be undefined. Returns [...,
/// outputs]. `rowIs` says whether the weight is [outputs, inputs] or [inputs, outputs].
at::Tensor multiply(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                    Product::RowIs rowIs);

/// Returns the rows of `table` that `indices` name, as [indices' shape..., width] in the table's dtype.
at::Tensor lookUp(const Weight& table, const at::Tensor& indices);

/// Like multiply(), for an 8-bit weight of [outputs, inputs] whose rows are each multiplied by one of the
/// float32 `scales`. The weight is dequantised a tile at a time, unless gradients are needed.
at::Tensor multiplyRowScaled(const at::Tensor& input, const Weight& weight, const at::Tensor& scales,
                             const at::Tensor& bias);
/// The same for an FP8 weight with one float32 scale for each of its `blocks`.
at::Tensor multiplyBlockScaled(const at::Tensor& input, const Weight& weight, const at::Tensor& scales,
                               const ScaledBlocks& blocks, const at::Tensor& bias);

}  // namespace layerlane
