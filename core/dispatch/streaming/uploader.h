#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Event.h>

#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "core/device/gpu_backend.h"
#include "core/plan/cost/staging.h"

namespace layerlane {

/// Streams weights to one GPU on a copy stream, from pinned memory or through a ring of pinned buffers, while
/// the GPU computes with the previous ones. The host waits only when it gets further ahead than the staging
/// allows.
class Uploader {
public:
    Uploader(c10::Device device, const Staging::Gpu& staging);
    ~Uploader();
    Uploader(const Uploader&) = delete;
    Uploader& operator=(const Uploader&) = delete;

    /// Room on the GPU for a weight, to be filled by one of the following and then released.
    at::Tensor reserve(c10::IntArrayRef shape, at::ScalarType dtype);
    /// Copies into all or part of a reserved tensor, which may then be used at once on the current stream.
    /// `host` may change as soon as this returns.
    void send(const at::Tensor& host, const at::Tensor& target);
    /// The same, straight from pinned memory, whose `owner` is kept for as long as the GPU may read it.
    void sendPinned(const at::Tensor& host, const at::Tensor& reserved, std::shared_ptr<const void> owner);
    /// Says that all work which reads `uploaded` has been queued. Other tensors are ignored.
    void release(const at::Tensor& uploaded);
    /// Waits for all of it, and frees the GPU's copies.
    void settle();

private:
    struct PinnedBuffer {
        at::Tensor bytes;
        /// The last copy out of it.
        c10::Event copied;
    };

    struct Upload {
        at::Tensor tensor;
        /// The last work that reads it.
        c10::Event consumed;
        std::shared_ptr<const void> source;
    };

    std::list<Upload>::iterator find(const at::Tensor& uploaded);
    void allocateBuffers();
    void freeDownTo(int64_t bytes);

    c10::Device device_;
    GpuBackend& backend_;
    Staging::Gpu staging_;
    c10::Stream copyStream_;
    c10::Event arrived_{device_.type()};
    at::Tensor ring_;
    bool pinned_ = false;
    std::vector<PinnedBuffer> buffers_;
    size_t nextBuffer_ = 0;
    std::list<Upload> inUse_;
    std::list<Upload> released_;
    int64_t releasedBytes_ = 0;
};

}  // namespace layerlane
