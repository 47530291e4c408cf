#pragma once

#include <map>
#include <memory>
#include <set>

#include "core/dispatch/prefetcher.h"
#include "core/dispatch/uploader.h"
#include "core/plan/staging.h"

namespace layerlane {

/// Carries one model's offloaded weights from their lanes to where they run, within its plan's staging.
class WeightStreamer {
public:
    /// Frees all staging, and forgets the disk weights that it has seen.
    void configure(const Staging& staging, bool readAhead);
    /// Frees what is only there to speed up the next call.
    void settle();

    at::Tensor fromMemory(const at::Tensor& tensor, c10::Device device);
    at::Tensor fromDisk(const std::shared_ptr<const DiskWeight>& weight, c10::Device device);
    void giveBack(const at::Tensor& borrowed) noexcept;

    int64_t diskBytesRead() const { return prefetcher_->bytesRead(); }

private:
    /// Declared before the prefetcher, whose thread reads them until it is destroyed.
    std::set<std::shared_ptr<const DiskWeight>> diskWeights_;
    std::unique_ptr<Prefetcher> prefetcher_ = std::make_unique<Prefetcher>(0);
    std::map<Lane, Uploader> uploaders_;
};

}  // namespace layerlane
