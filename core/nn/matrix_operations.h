#pragma once

#include "core/kernels/product.h"
#include "core/nn/weight.h"
#include "core/plan/model/module_traits.h"

// What the built-in layers do with a weight matrix. These work whether the weight is a plain tensor or a
// StoredMatrix.
namespace layerlane {

/// Multiplies `input`, [..., inputs], by `weight` and adds `bias`, which may be undefined. Returns [...,
/// outputs]. `rowIs` says whether the weight is [outputs, inputs] or [inputs, outputs].
at::Tensor multiply(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                    Product::RowIs rowIs);

/// What a layer needs that multiplies by `weight` with RowIs::Input.
ModuleDemands demandsOfInputRows(const Weight& weight);

/// Returns the rows of `table` that `indices` name, as [indices' shape..., width] in the table's dtype.
at::Tensor lookUp(const Weight& table, const at::Tensor& indices);

}  // namespace layerlane
