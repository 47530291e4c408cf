#include "core/dispatch/streaming/uploader.h"

#include <ATen/ATen.h>
#include <c10/core/StreamGuard.h>

#include <algorithm>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/device/activity.h"
#include "core/device/devices.h"
#include "core/device/memory.h"
#include "core/device/out_of_memory.h"
#include "core/device/streams.h"

namespace layerlane {
namespace {

at::Tensor flatBytes(const at::Tensor& contiguous) {
    return contiguous.view(-1).view(at::kByte);
}

/// Onto the current stream.
void queueCopy(const at::Tensor& from, const at::Tensor& to) {
    ActivityListener* listener = ActivityListener::current();
    if (listener != nullptr) listener->beginCopy(to.device());
    to.copy_(from, /*non_blocking=*/true);
    if (listener != nullptr) listener->endCopy(to.device());
}

}  // namespace

Uploader::Uploader(c10::Device device, const Staging::Gpu& staging)
    : device_(device), backend_(*currentGpus()), staging_(staging), copyStream_(newStream(device)) {}

Uploader::~Uploader() {
    try {
        settle();
    } catch (const std::exception& error) {
        warn(concat(laneOf(device_).label(), " failed while finishing its copies: ", messageOf(error)));
    }
    if (pinned_) backend_.unpin(ring_.data_ptr());
}

void Uploader::allocateBuffers() {
    const int64_t each = std::max<int64_t>(staging_.pinnedBuffer, 1);
    // Made outside inference mode, so that calls inside and outside it may both fill them.
    const c10::InferenceMode ordinaryTensors(false);
    setAside(at::kCPU, [&] { ring_ = at::empty({Staging::pinnedBuffersPerGpu, each}, at::kByte); });
    pinned_ = backend_.pin(ring_.data_ptr(), ring_.nbytes());
    if (!pinned_) {
        warn(concat("The system refused to pin memory, so copies to ", laneOf(device_).label(),
                    " use ordinary memory and are slower."));
    }
    for (const at::Tensor& bytes : ring_.unbind()) buffers_.push_back({bytes, c10::Event(device_.type())});
}

at::Tensor Uploader::reserve(c10::IntArrayRef shape, at::ScalarType dtype) {
    freeDownTo(staging_.overlap);
    // Allocated on the copy stream: a block that the compute stream has just freed may still be in use there.
    const c10::StreamGuard onCopyStream(copyStream_);
    at::Tensor reserved;
    setAside(device_, [&] { reserved = at::empty(shape, at::device(device_).dtype(dtype)); });
    inUse_.push_back({reserved, c10::Event(device_.type())});
    return reserved;
}

void Uploader::send(const at::Tensor& host, const at::Tensor& target) {
    if (buffers_.empty()) allocateBuffers();
    const c10::Stream computeStream = currentStream(device_);
    const c10::StreamGuard onCopyStream(copyStream_);
    const at::Tensor from = flatBytes(host.contiguous());
    const at::Tensor to = flatBytes(target);
    for (int64_t done = 0; done < from.numel();) {
        PinnedBuffer& buffer = buffers_[nextBuffer_++ % buffers_.size()];
        const at::Tensor piece = buffer.bytes.slice(0, 0, from.numel() - done);
        buffer.copied.synchronize();
        piece.copy_(from.narrow(0, done, piece.numel()));
        queueCopy(piece, to.narrow(0, done, piece.numel()));
        buffer.copied.record(copyStream_);
        done += piece.numel();
        if (done == from.numel()) buffer.copied.block(computeStream);
    }
}

void Uploader::sendPinned(const at::Tensor& host, const at::Tensor& reserved,
                          std::shared_ptr<const void> owner) {
    find(reserved)->source = std::move(owner);
    const c10::Stream computeStream = currentStream(device_);
    const c10::StreamGuard onCopyStream(copyStream_);
    queueCopy(flatBytes(host), flatBytes(reserved));
    arrived_.record(copyStream_);
    arrived_.block(computeStream);
}

std::list<Uploader::Upload>::iterator Uploader::find(const at::Tensor& uploaded) {
    return std::ranges::find_if(inUse_,
                                [&](const Upload& upload) { return upload.tensor.is_same(uploaded); });
}

void Uploader::release(const at::Tensor& uploaded) {
    const auto upload = find(uploaded);
    if (upload == inUse_.end()) return;
    upload->consumed.record(currentStream(device_));
    releasedBytes_ += static_cast<int64_t>(uploaded.nbytes());
    released_.splice(released_.end(), inUse_, upload);
}

void Uploader::freeDownTo(int64_t bytes) {
    while (!released_.empty() && releasedBytes_ > bytes) {
        const Upload& oldest = released_.front();
        oldest.consumed.synchronize();
        // A module that returned its weight, or a view of it, has made it outlive the call.
        if (oldest.tensor.use_count() > 1 || oldest.tensor.storage().use_count() > 1) {
            oldest.tensor.record_stream(currentStream(device_));
        }
        releasedBytes_ -= static_cast<int64_t>(oldest.tensor.nbytes());
        setAside(device_, [&] { released_.pop_front(); });
    }
}

void Uploader::settle() {
    while (!inUse_.empty()) release(at::Tensor(inUse_.front().tensor));
    copyStream_.synchronize();
    freeDownTo(-1);
}

}  // namespace layerlane
