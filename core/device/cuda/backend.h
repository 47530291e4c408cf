#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <vector>

#include "core/device/cuda/requirements.h"
#include "core/device/gpu_backend.h"

namespace layerlane::cuda {

/// Also clears the error, which LibTorch would otherwise take for its own.
inline bool succeeded(cudaError_t status) {
    if (status != cudaSuccess) cudaGetLastError();
    return status == cudaSuccess;
}

/// For cards that LibTorch can use, once its CUDA half is loaded. It chooses how that is to allocate, and
/// starts it.
std::unique_ptr<GpuBackend> makeBackend(std::vector<cudaDeviceProp> cards, Driver driver);

}  // namespace layerlane::cuda
