#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "core/base/precision.h"
#include "core/kernels/cpu/simd.h"

namespace layerlane {

/// Rows of a weight as a lane keeps them.
struct WeightRows {
    at::Tensor values;
    /// What each row is to be multiplied by, in float32; undefined unless the values have 8 bits.
    at::Tensor scales;

    /// Room for a weight of this shape and dtype in that precision.
    static WeightRows empty(c10::IntArrayRef shape, at::ScalarType dtype, Precision precision,
                            c10::Device device);
    /// Each row on its own, so that slices give the same as the whole.
    static WeightRows reduced(const at::Tensor& values, Precision precision);

    WeightRows narrow(int64_t first, int64_t count) const;
    WeightRows select(const at::Tensor& indices) const;
    void copyFrom(const WeightRows& other) const;
    /// The values themselves if they are of that dtype already.
    at::Tensor widened(at::ScalarType dtype) const;
};

at::ScalarType storageType(Precision precision, at::ScalarType dtype);

/// Of a CPU tensor with two dimensions and contiguous rows.
simd::Matrix asMatrix(const at::Tensor& tensor);

}  // namespace layerlane
