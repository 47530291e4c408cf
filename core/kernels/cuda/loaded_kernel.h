#pragma once

#include <c10/core/Device.h>

#include <cstdint>

#include "core/kernels/cuda/compiler.h"

namespace layerlane::gpu {

/// A kernel that has been compiled for one real card and loaded there, for as long as the process lives.
class LoadedKernel {
public:
    /// Throws Error if it cannot be compiled, and c10::Error for what the driver reports.
    LoadedKernel(const KernelName& name, c10::Device card);

    /// Queues it on LibTorch's current stream, with at least so many threads. `arguments` is copied.
    void operator()(int64_t threads, void* arguments) const;

private:
    c10::Device card_;
    void* context_ = nullptr;
    void* function_ = nullptr;
};

}  // namespace layerlane::gpu
