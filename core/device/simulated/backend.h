#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/device/gpu_backend.h"
#include "core/device/simulated/runtime.h"

// Simulated GPUs are LibTorch's spare device type, backed by RAM and computing on the CPU.
namespace layerlane::simulated {

/// The tests' stand-in for CUDA makes this CUDA's own, before they start.
inline c10::DeviceType deviceType = c10::DeviceType::PrivateUse1;

/// Registers the device type, the first time, and sets the capacities. Tensors that exist stay valid.
GpuBackend& start(const std::vector<int64_t>& capacities);

StreamId currentStreamId(int device);

/// The block behind a tensor on a simulated GPU.
const std::shared_ptr<Allocation>& allocationOf(const at::Tensor& tensor);

void registerKernels();

/// Stands in for one of our own kernels. The operands, of which the first names the GPU, are replaced by CPU
/// tensors on the same memory before `compute` is called. Only its result takes memory of the GPU.
at::Tensor runAsOneKernel(std::span<at::Tensor* const> operands, const std::function<at::Tensor()>& compute);

}  // namespace layerlane::simulated
