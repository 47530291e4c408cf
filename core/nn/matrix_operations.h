#pragma once

#include "core/kernels/product.h"
#include "core/nn/weight.h"

// What the built-in layers do with a weight matrix, in whatever form its lane keeps it.
namespace layerlane {

/// `bias` may be undefined.
at::Tensor multiply(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                    Product::RowIs rowIs);

at::Tensor lookUp(const Weight& table, const at::Tensor& indices);

}  // namespace layerlane
