#pragma once

#include <optional>

#include "core/kernels/cuda/gpu_product.h"
#include "core/kernels/product.h"
#include "core/nn/weight.h"
#include "core/plan/model/module_traits.h"

// What the built-in layers do with a weight matrix. These work whether the weight is a plain tensor or a
// StoredMatrix.
namespace layerlane {

/// Multiplies `input`, [..., inputs], by `weight` and adds `bias`, which may be undefined. Returns [...,
/// outputs]. `rowIs` says whether the weight is [outputs, inputs] or [inputs, outputs]. With
/// `interleavedHeadSize`, the result is withPairsSeparated().
at::Tensor multiply(const at::Tensor& input, const Weight& weight, const at::Tensor& bias,
                    Product::RowIs rowIs, int64_t interleavedHeadSize = 0);

/// The weights of a Linear whose product its parent may do itself, on the GPU that `input` is on and in its
/// dtype. Nothing if the Linear has to be called: for a hook, an adapter, or weights that are elsewhere.
std::optional<gpu::LinearWeights> unwatchedWeights(const Module& module, const at::Tensor& input);

/// What a layer needs that multiplies by `weight` with RowIs::Input.
ModuleDemands demandsOfInputRows(const Weight& weight);

/// Returns the rows of `table` that `indices` name, as [indices' shape..., width] in the table's dtype.
at::Tensor lookUp(const Weight& table, const at::Tensor& indices);

}  // namespace layerlane
