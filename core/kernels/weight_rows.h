#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "core/base/precision.h"
#include "core/kernels/cpu/simd.h"

namespace layerlane {

/// Some or all rows of a weight, in the precision that its lane stores them in. Copies share their tensors.
struct WeightRows {
    /// [rows, width], or the weight's own shape if it is not a matrix.
    at::Tensor values;
    /// A float32 factor for each row, which gives the row its true values. Undefined if the rows need none.
    at::Tensor scales;

    /// Allocates uninitialised rows on `device`, for a weight of that shape and dtype that is stored in
    /// `precision`.
    static WeightRows empty(c10::IntArrayRef shape, at::ScalarType dtype, Precision precision,
                            c10::Device device);
    /// Converts the matrix `values` to `precision`. Each row is converted on its own, so converting slices
    /// gives the same result as converting the whole.
    static WeightRows reduced(const at::Tensor& values, Precision precision);

    /// A view of `count` rows, starting at row `first`.
    WeightRows narrow(int64_t first, int64_t count) const;
    /// A copy of the rows that the one-dimensional `indices` name.
    WeightRows select(const at::Tensor& indices) const;
    /// Overwrites these rows with `other`'s, which must have the same shape and precision.
    void copyFrom(const WeightRows& other) const;
    /// The true values in `dtype`, with any scales applied. If there is nothing to convert, this is `values`
    /// itself and not a copy.
    at::Tensor widened(at::ScalarType dtype) const;
};

/// The element type that `precision` stores a weight of `dtype` in.
at::ScalarType storageType(Precision precision, at::ScalarType dtype);

/// A view of `tensor` for the SIMD loops. It must be a two-dimensional CPU tensor with contiguous rows, and
/// must outlive the view.
simd::Matrix asMatrix(const at::Tensor& tensor);

}  // namespace layerlane
