#pragma once

#include <ATen/core/Tensor.h>

#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// Reads a tensor from its file into a new CPU tensor of `dtype`. Any conversion is done in small pieces, so
/// it needs little extra memory; but a quantised matrix is read whole, and then decoded.
at::Tensor readTensor(const TensorLocation& location, at::ScalarType dtype);
/// The same, in the stored dtype, or in float32 if it is quantised.
at::Tensor readTensor(const TensorLocation& location);

/// Appends the tensor's elements to `file`, in row-major order. It may be on any device.
void writeTensor(AtomicFile& file, const at::Tensor& tensor);

}  // namespace layerlane
