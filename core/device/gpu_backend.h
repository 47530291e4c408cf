#pragma once

#include <c10/core/DeviceType.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/machine/machine.h"

namespace layerlane {

/// What a card's fused attention kernels take.
struct AttentionKernels {
    bool takeBfloat16 = true;
    int64_t headSizeMultiple = 1;
};

/// The operations on GPUs that LibTorch's device-generic streams, events and allocators do not offer. CUDA
/// and the simulated GPUs each implement it.
class GpuBackend {
public:
    GpuBackend() = default;
    virtual ~GpuBackend() = default;
    GpuBackend(const GpuBackend&) = delete;
    GpuBackend& operator=(const GpuBackend&) = delete;

    virtual c10::DeviceType type() const = 0;
    virtual int count() const = 0;
    /// The card as a lane, whose default budget comes from the memory that is free now.
    virtual MachineLane describe(int index) const = 0;
    /// What kind of card it is and what drives it, in words.
    virtual std::string specification(int index) const = 0;
    virtual AttentionKernels attentionKernels(int index) const = 0;

    /// Makes the card's allocator refuse to hold more than `bytes`. Passing std::nullopt removes the limit.
    virtual void limit(int index, std::optional<int64_t> bytes) = 0;
    /// The error that has made the GPUs unusable for the rest of this process; empty while they work.
    virtual std::string fatalError() = 0;

    /// Page-locks exactly this memory, which LibTorch's own pinned allocator would round up to a power of
    /// two. False if the system refuses.
    virtual bool pin(void* memory, size_t bytes) = 0;
    virtual void unpin(void* memory) noexcept = 0;
};

struct RealGpus {
    /// Null without a driver, a card, or LibTorch's CUDA half.
    std::unique_ptr<GpuBackend> backend;
    /// Why a card that is there cannot be used, and what to do about it.
    std::string notice;
    /// Why there is no backend, where that is as expected and needs no notice.
    std::string whyNone;
};

namespace cuda {
/// Only for realGpus(), which calls it once.
RealGpus start();
}  // namespace cuda

/// The words that begin the warning about RealGpus::notice.
constexpr const char* unusableGpuWarning = "A GPU cannot be used. ";
/// This computer's real GPUs. The first call starts CUDA, and gives any notice as a warning.
const RealGpus& realGpus();
inline GpuBackend* cudaGpus() {
    return realGpus().backend.get();
}

/// The simulated GPUs if there are any, else the real ones, else null.
GpuBackend* currentGpus();

/// The backend of the last GPU that deviceOf() returned; null if it has returned none.
GpuBackend* gpusLastUsed();

/// This computer's lanes, with its real GPUs.
Machine detectMachine();

}  // namespace layerlane
