#include <cuda_runtime_api.h>

#include <ATen/Context.h>

#include <memory>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/device/gpu_backend.h"
#include "core/device/out_of_memory.h"
#include "core/platform/system.h"

namespace layerlane {
namespace {

/// Also clears the error, which LibTorch would otherwise take for its own.
bool succeeded(cudaError_t status) {
    if (status != cudaSuccess) cudaGetLastError();
    return status == cudaSuccess;
}

class CudaBackend final : public GpuBackend {
public:
    explicit CudaBackend(int count) : count_(count) {}

    c10::DeviceType type() const override { return c10::DeviceType::CUDA; }
    int count() const override { return count_; }

    MachineLane describe(int index) const override {
        cudaDeviceProp properties{};
        size_t free = 0;
        size_t total = 0;
        int previous = 0;
        // A card too full for a context is still a lane, with nothing free.
        const bool answered = succeeded(cudaGetDeviceProperties(&properties, index)) &&
                              succeeded(cudaGetDevice(&previous)) && succeeded(cudaSetDevice(index)) &&
                              succeeded(cudaMemGetInfo(&free, &total));
        succeeded(cudaSetDevice(previous));
        return MachineLane::gpu(index, properties.name, static_cast<int64_t>(properties.totalGlobalMem),
                                answered ? static_cast<int64_t>(free) : 0);
    }

    bool pin(void* memory, size_t bytes) override {
        return succeeded(cudaHostRegister(memory, bytes, cudaHostRegisterPortable));
    }

    void unpin(void* memory) noexcept override { succeeded(cudaHostUnregister(memory)); }

private:
    int count_;
};

std::unique_ptr<GpuBackend> startCuda() {
    int driver = 0;
    if (!succeeded(cudaDriverGetVersion(&driver)) || driver == 0) return nullptr;
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (!succeeded(status) || count == 0) {
        if (status != cudaSuccess && status != cudaErrorNoDevice) {
            warn(concat("The GPUs cannot be used: ", cudaGetErrorString(status), ". See docs/gpus.md."));
        }
        return nullptr;
    }
    try {
        // Before LibTorch is asked anything about CUDA, because it remembers its first answer.
        loadLibraryBeside(reinterpret_cast<const void*>(&at::globalContext), "torch_cuda");
        at::globalContext().lazyInitDevice(c10::DeviceType::CUDA);
        // cuDNN's attention builds a graph for each key length, and so for every generated token.
        at::globalContext().setSDPUseCuDNN(false);
    } catch (const std::exception& error) {
        warn(concat("The GPUs cannot be used, because LibTorch's CUDA half did not load: ", messageOf(error),
                    ". If Layerlane came from a package, run layerlane-get-cuda. See docs/gpus.md."));
        return nullptr;
    }
    return std::make_unique<CudaBackend>(count);
}

}  // namespace

GpuBackend* cudaGpus() {
    static const std::unique_ptr<GpuBackend> backend = startCuda();
    return backend.get();
}

}  // namespace layerlane
