#pragma once

#include <ATen/core/Tensor.h>

namespace layerlane {

/// Copies from one GPU to another. Some boards report a direct link and then lose data on it, at once or only
/// in large copies. So each direction's copies are compared with their sources, once at every doubling of
/// size, and after a bad one they go through RAM.
at::Tensor copyBetweenGpus(const at::Tensor& tensor, c10::Device target);

/// Forgets which links have been checked. Call it when the set of GPUs changes.
void forgetPeerLinks();

}  // namespace layerlane
