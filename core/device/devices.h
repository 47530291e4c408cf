// Public header.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "core/plan/machine/lane.h"

namespace layerlane {

/// The number of GPU lanes: the simulated ones if there are any, else the CUDA cards. The first call loads
/// LibTorch's CUDA half, so make it before asking LibTorch itself anything about CUDA.
int gpuCount();

/// Replaces the GPUs, for the whole process, with simulated ones of these capacities in bytes. An empty list
/// brings the real ones back.
void simulateGpus(const std::vector<int64_t>& capacities);

/// The LibTorch device of a CPU or GPU lane. Throws InputError for the disk, or a GPU that is not there.
c10::Device deviceOf(Lane lane);
/// The lane of a CPU or GPU device.
Lane laneOf(c10::Device device);

/// The first GPU if there is one, and otherwise the CPU.
Lane defaultComputeLane();

/// Copies `tensor` to `device`, or returns it unchanged if it is undefined or already there. Use this rather
/// than to(): the profiler counts it as a transfer, and it avoids faulty links between GPUs.
at::Tensor moveTensor(const at::Tensor& tensor, c10::Device device);

}  // namespace layerlane
