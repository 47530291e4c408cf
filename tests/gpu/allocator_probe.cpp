// Runs LibTorch's own CUDA allocator over a runtime that only hands out addresses. The first argument is a
// limit in bytes, and the others are the sizes of tensors to make and keep. After each it prints the bytes
// reserved.

#include <cuda_runtime_api.h>

#include <iostream>
#include <string>
#include <vector>

#include "core/device/cuda/allocator_limit.h"

namespace {

constexpr size_t cardBytes = size_t{1} << 36;
uintptr_t nextAddress = cardBytes;

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** devPtr, size_t size) {
    *devPtr = reinterpret_cast<void*>(nextAddress);  // NOLINT(performance-no-int-to-ptr)
    nextAddress += size;
    return cudaSuccess;
}

cudaError_t cudaFree(void* /*devPtr*/) {
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
    *device = 0;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int /*device*/) {
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int /*device*/) {
    *prop = {};
    prop->totalGlobalMem = cardBytes;
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
    *total = cardBytes;
    *free = 2 * cardBytes - nextAddress;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* leastPriority, int* greatestPriority) {
    *leastPriority = 0;
    *greatestPriority = -1;
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t /*stream*/, cudaStreamCaptureStatus* pCaptureStatus) {
    *pCaptureStatus = cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaGetLastError() {
    return cudaSuccess;
}

}  // extern "C"

int main(int argc, char** argv) try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    c10::cuda::CUDACachingAllocator::init(1);
    c10::SetAllocator(c10::DeviceType::CUDA, c10::cuda::CUDACachingAllocator::get());
    layerlane::cuda::limitAllocator(0, std::stod(arguments.front()) / static_cast<double>(cardBytes));
    for (size_t index = 1; index < arguments.size(); ++index) {
        c10::cuda::CUDACachingAllocator::raw_alloc(std::stoull(arguments[index]));
        std::cout << c10::cuda::CUDACachingAllocator::getDeviceStats(0).reserved_bytes.front().current
                  << '\n';
    }
    return 0;
} catch (const c10::Error& error) {
    std::cerr << error.msg();
    return 1;
}
