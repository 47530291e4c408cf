#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "core/device/gpu_backend.h"
#include "core/device/kernel_operands.h"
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

/// The same memory as a CPU tensor. It keeps the memory valid, but not charged to the device. A tensor that
/// is on no simulated GPU is given back as it is.
at::Tensor hostView(const at::Tensor& tensor);

/// Stands in for one of our own kernels. The operands are replaced by their hostView() before `compute` is
/// called. Only its result, which may be undefined, takes memory of the GPU.
at::Tensor runAsOwnKernel(const KernelOperands& operands, const std::function<at::Tensor()>& compute);

}  // namespace layerlane::simulated
