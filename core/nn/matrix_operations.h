#pragma once

#include "core/kernels/product.h"
#include "core/nn/weight.h"

// What the built-in layers do with a weight matrix, in whatever form its lane keeps it.
namespace layerlane {

struct ScaledBlocks;

/// `bias` may be undefined.
at::Tensor multiply(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                    Product::RowIs rowIs);

at::Tensor lookUp(const Weight& table, const at::Tensor& indices);

/// For a Linear whose 8-bit weight is to be multiplied by float32 scales. Neither ever widens all of it at
/// once.
at::Tensor multiplyRowScaled(const at::Tensor& input, const Weight& weight, const at::Tensor& scales,
                             const at::Tensor& bias);
at::Tensor multiplyBlockScaled(const at::Tensor& input, const Weight& weight, const at::Tensor& scales,
                               const ScaledBlocks& blocks, const at::Tensor& bias);

}  // namespace layerlane
