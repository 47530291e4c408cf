#include "core/dispatch/weight_streamer.h"

#include "core/base/log.h"
#include "core/device/activity.h"
#include "core/device/devices.h"
#include "core/device/out_of_memory.h"

namespace layerlane {

void WeightStreamer::configure(const Staging& staging, bool readAhead) {
    prefetcher_ = std::make_unique<Prefetcher>(readAhead ? staging.readAhead : 0);
    diskWeights_.clear();
    uploaders_.clear();
    for (const auto& [gpu, needs] : staging.gpus) uploaders_.try_emplace(gpu, deviceOf(gpu), needs);
}

void WeightStreamer::settle() {
    prefetcher_->settle();
    for (auto& [gpu, uploader] : uploaders_) uploader.settle();
}

at::Tensor WeightStreamer::fromMemory(const at::Tensor& tensor, c10::Device device) {
    if (device.is_cpu()) return tensor;
    const ActivityScope transfer(Activity::Transfer, device);
    return uploaders_.at(laneOf(device)).upload(tensor);
}

at::Tensor WeightStreamer::fromDisk(const std::shared_ptr<const DiskWeight>& weight, c10::Device device) {
    diskWeights_.insert(weight);
    at::Tensor tensor;
    {
        const ActivityScope wait(Activity::DiskWait, device);
        tensor = prefetcher_->take(*weight);
    }
    return fromMemory(tensor, device);
}

void WeightStreamer::giveBack(const at::Tensor& borrowed) noexcept {
    const auto uploader = uploaders_.find(laneOf(borrowed.device()));
    if (uploader == uploaders_.end()) return;
    try {
        uploader->second.release(borrowed);
    } catch (const std::exception& error) {
        // A device in this state fails its next operation too, which can be reported properly.
        warn(messageOf(error));
    }
}

}  // namespace layerlane
