#pragma once

#include <ATen/core/Tensor.h>

#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// Reads into a new CPU tensor, converting piece by piece if `dtype` is not the stored one.
at::Tensor readTensor(const TensorLocation& location, at::ScalarType dtype);
at::Tensor readTensor(const TensorLocation& location);

/// Appends the tensor's row-major bytes.
void writeTensor(AtomicFile& file, const at::Tensor& tensor);

}  // namespace layerlane
