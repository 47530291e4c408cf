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

/// Copies streamed weights to one GPU on a stream of its own, while the GPU computes with earlier ones. For
/// each weight, call reserve(), then send() or sendPinned(), queue the work that uses it, and call release().
/// The caller blocks only when it is further ahead of the GPU than the staging allows. Use it from one
/// thread.
class Uploader {
public:
    Uploader(c10::Device device, const Staging::Gpu& staging);
    ~Uploader();
    Uploader(const Uploader&) = delete;
    Uploader& operator=(const Uploader&) = delete;

    /// Allocates an uninitialised tensor on the GPU. It may first wait for released tensors to be finished
    /// with, and free them.
    at::Tensor reserve(c10::IntArrayRef shape, at::ScalarType dtype);
    /// Copies `host` into `target`, which is all or part of a reserved tensor, through the pinned buffers.
    /// Work queued on the current stream afterwards waits for the copy. `host` may be changed as soon as this
    /// returns.
    void send(const at::Tensor& host, const at::Tensor& target);
    /// Like send(), for a whole tensor whose `host` memory is already pinned. `owner` is kept alive for as
    /// long as the GPU may read that memory.
    void sendPinned(const at::Tensor& host, const at::Tensor& reserved, std::shared_ptr<const void> owner);
    /// Declares that all work which reads `uploaded` has been queued, so it can be freed once that has run. A
    /// tensor that reserve() did not return is ignored.
    void release(const at::Tensor& uploaded);
    /// Waits for all copies and for the work that uses them, and frees every reserved tensor.
    void settle();

private:
    struct PinnedBuffer {
        at::Tensor bytes;
        /// Marks the end of the last copy out of this buffer.
        c10::Event copied;
    };

    struct Upload {
        at::Tensor tensor;
        /// Marks the end of the last work that reads the tensor.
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
