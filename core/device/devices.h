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

/// Replaces the GPUs with simulated ones of these capacities in bytes; none brings the real ones back.
void simulateGpus(const std::vector<int64_t>& capacities);

/// The LibTorch device that computes for a CPU or GPU lane. Throws InputError if there is none.
c10::Device deviceOf(Lane lane);
Lane laneOf(c10::Device device);

/// The first GPU, else the CPU.
Lane defaultComputeLane();

/// The tensor itself if it is there already. Goes through the host where a GPU-to-GPU link corrupts data.
at::Tensor moveTensor(const at::Tensor& tensor, c10::Device device);

}  // namespace layerlane
