#pragma once

#include <c10/core/DeviceType.h>

#include <cstddef>
#include <vector>

#include "core/plan/machine.h"

namespace layerlane {

/// The little about GPUs that LibTorch's device-generic streams, events and allocators do not cover.
class GpuBackend {
public:
    GpuBackend() = default;
    virtual ~GpuBackend() = default;
    GpuBackend(const GpuBackend&) = delete;
    GpuBackend& operator=(const GpuBackend&) = delete;

    virtual c10::DeviceType type() const = 0;
    virtual int count() const = 0;
    /// With the memory that is free now.
    virtual MachineLane describe(int index) const = 0;

    /// Page-locks exactly this memory, which LibTorch's own pinned allocator would round up to a power of
    /// two. False if the system refuses.
    virtual bool pin(void* memory, size_t bytes) = 0;
    virtual void unpin(void* memory) noexcept = 0;
};

/// Null without a driver, a card, or LibTorch's CUDA half.
GpuBackend* cudaGpus();

/// The simulated GPUs if there are any, else the real ones, else null.
GpuBackend* currentGpus();

/// This computer's lanes, with its real GPUs.
Machine detectMachine();

}  // namespace layerlane
