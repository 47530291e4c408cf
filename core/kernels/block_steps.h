#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

// Small steps of a decoder's block, each by the fewest operators that its device and dtype allow.
namespace layerlane {

/// Divides the last dimension by its root mean square, in float32, and gives float32.
at::Tensor normalisedInFloat32(const at::Tensor& input, double epsilon);
/// The same in the input's dtype, and then multiplied by `weight`.
at::Tensor normalised(const at::Tensor& input, const at::Tensor& weight, double epsilon);
/// The same with `offset` added to the weight, and only the result rounded. `weight` may be undefined.
at::Tensor normalisedWide(const at::Tensor& input, const at::Tensor& weight, double epsilon,
                          double offset = 0);

/// Reorders each head of the last dimension, so that its even elements come first.
at::Tensor withPairsSeparated(const at::Tensor& heads, int64_t headSize);

/// Whether the CPU's own loops can take the tensor as vectors of this size.
bool suitsVectorSteps(const at::Tensor& tensor, int64_t size);
bool suitsVectorSteps(at::ScalarType dtype, int64_t size);

}  // namespace layerlane
