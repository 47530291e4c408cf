#pragma once

#include <map>
#include <memory>
#include <set>

#include "core/dispatch/streaming/disk_rows.h"
#include "core/dispatch/streaming/resident_rows.h"
#include "core/dispatch/streaming/uploader.h"
#include "core/plan/cost/staging.h"

namespace layerlane {

/// Where a weight is kept: in memory if `resident` is set, and else on disk.
struct KeptWeight {
    std::shared_ptr<ResidentRows> resident;
    /// Null while it is in no file.
    std::shared_ptr<DiskRows> onDisk;
    /// Whether a router decides when it is needed, so that the last call's order says nothing.
    bool isRouted = false;
};

/// Carries one model's weights from their lanes to where they run, within its plan's staging.
class WeightStreamer {
public:
    /// Frees all staging, and forgets the disk weights that it has seen.
    void configure(const Staging& staging, bool readsAhead, bool bufferedReads);
    /// Frees what is only there to speed up the next call.
    void settle();

    /// For a weight that is to stay on `device`.
    WeightRows load(const DiskRows& weight, c10::Device device);

    /// A routed weight is read ahead only once it is expected.
    void expect(const KeptWeight& weight);
    /// All of it on `device`, until it is given back.
    WeightRows borrow(const KeptWeight& weight, c10::Device device);
    void giveBack(const at::Tensor& borrowed) noexcept;
    // As StoredMatrix's.
    void forEachSlice(const KeptWeight& weight, c10::Device device, const StoredMatrix::Visit& visit);
    WeightRows gather(const KeptWeight& weight, const at::Tensor& indices);

    int64_t diskBytesRead() const {
        return prefetcher_->bytesRead() + expertReader_->bytesRead() + gatheredBytes_;
    }

private:
    Prefetcher& readerOf(const KeptWeight& weight);
    void readSlices(const KeptWeight& weight, c10::Device device, const StoredMatrix::Visit& visit);
    WeightRows upload(const KeptWeight& weight, c10::Device device);

    /// Declared before the prefetchers, whose threads read them until they are destroyed.
    std::set<std::shared_ptr<const DiskRows>> diskWeights_;
    std::unique_ptr<Prefetcher> prefetcher_ = std::make_unique<Prefetcher>(Prefetcher::Settings());
    std::unique_ptr<Prefetcher> expertReader_ = std::make_unique<Prefetcher>(Prefetcher::Settings());
    bool readsAhead_ = false;
    /// Null where loading goes through the page cache.
    std::unique_ptr<Prefetcher> loader_;
    int64_t gatheredBytes_ = 0;
    std::map<Lane, Uploader> uploaders_;
};

}  // namespace layerlane
