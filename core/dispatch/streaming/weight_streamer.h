#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "core/dispatch/streaming/disk_rows.h"
#include "core/dispatch/streaming/expert_shelf.h"
#include "core/dispatch/streaming/resident_rows.h"
#include "core/dispatch/streaming/uploader.h"
#include "core/plan/cost/staging.h"

namespace layerlane {

/// Where one weight is kept between calls: in memory if `resident` is not null, and otherwise on disk.
struct KeptWeight {
    std::shared_ptr<ResidentRows> resident;
    /// The weight in its file, which a resident weight may have too. Null if it is in no file.
    std::shared_ptr<DiskRows> onDisk;
    /// Whether it is an expert's. A router decides when those are needed, so the last call's order does not
    /// predict it.
    bool isRouted = false;
    /// Set if it is a streamed tensor of an expert, which the lane `runsOn` may then keep on a shelf.
    std::optional<ExpertPart> ofExpert;
    Lane runsOn;
    /// Whether it is on the disk only because it would not pack, so that the plan has no staging for it.
    bool isUnplanned = false;
};

/// Fetches one model's weights from their lanes to the devices where they run. It owns the prefetchers and
/// the uploaders, and keeps their memory within the plan's Staging. Use it from one thread.
class WeightStreamer {
public:
    /// Starts afresh for a new plan: frees all buffers, forgets the order of reads, and resets
    /// diskBytesRead().
    void configure(const Staging& staging, bool readsAhead, bool bufferedReads);
    /// Waits for copies in flight, and frees the rings and the weights that were fetched ahead or already
    /// used.
    void settle();

    /// Reads a whole weight that is to stay on `device`.
    WeightRows load(const DiskRows& weight, c10::Device device);
    /// What such reads go through; null for the page cache.
    Prefetcher* loader() { return loader_.get(); }

    /// Sets how many experts of a mixture a lane may keep. Those that it has stay, as far as there is room.
    void setShelf(int mixture, Lane lane, int64_t slotCount, int64_t streamedExperts);
    /// Frees every cached expert.
    void clearShelves();
    /// Loads an expert's weight if its shelf has room, so that the first tokens find the cache full. Gives
    /// the bytes that it loaded.
    int64_t stockShelf(const KeptWeight& weight);

    /// While it is on, each weight that is fetched stays on its device for later calls. Turning it off frees
    /// them.
    void setHolding(bool holds);
    bool isHolding() const { return isHolding_; }

    /// Announces that an expert's weight will be borrowed, so that it can be read ahead. Does nothing for
    /// other weights.
    void expect(const KeptWeight& weight);
    /// Whether a streamed weight is on the device where it runs already, being cached or held.
    bool isAtHand(const KeptWeight& weight) const;
    /// Returns the whole weight on `device`. Pass each of its tensors to giveBack() once the work on them is
    /// queued.
    WeightRows borrow(const KeptWeight& weight, c10::Device device);
    void giveBack(const at::Tensor& borrowed) noexcept;
    // These two implement StoredMatrix's functions of the same names.
    void forEachSlice(const KeptWeight& weight, c10::Device device, const StoredMatrix::Visit& visit);
    WeightRows gather(const KeptWeight& weight, const at::Tensor& indices);

    /// The bytes read from the disk lane since configure(), not counting load().
    int64_t diskBytesRead() const {
        return prefetcher_->bytesRead() + expertReader_->bytesRead() + gatheredBytes_;
    }

private:
    Prefetcher& readerOf(const KeptWeight& weight);
    void readSlices(const KeptWeight& weight, c10::Device device, const StoredMatrix::Visit& visit);
    WeightRows fetch(const KeptWeight& weight, c10::Device device);
    WeightRows upload(const KeptWeight& weight, c10::Device device);
    /// Null unless the weight is an expert's, and has a shelf.
    ExpertShelf* shelfOf(const KeptWeight& weight) const;
    const WeightRows* shelved(const KeptWeight& weight) const;
    /// The weight on its shelf, to which it is fetched if need be. Null if it has none on `device`, or no
    /// slot.
    const WeightRows* viaShelf(const KeptWeight& weight, c10::Device device);

    /// Declared before the prefetchers, whose threads read them until they are destroyed.
    std::set<std::shared_ptr<const DiskRows>> diskWeights_;
    std::unique_ptr<Prefetcher> prefetcher_ = std::make_unique<Prefetcher>(Prefetcher::Settings());
    std::unique_ptr<Prefetcher> expertReader_ = std::make_unique<Prefetcher>(Prefetcher::Settings());
    bool readsAhead_ = false;
    /// Reads for load(), past the page cache. Null if loading goes through the cache.
    std::unique_ptr<Prefetcher> loader_;
    int64_t gatheredBytes_ = 0;
    std::map<Lane, Uploader> uploaders_;
    bool isHolding_ = false;
    /// By the address of the weight's ResidentRows, or else its DiskRows.
    std::map<std::pair<const void*, Lane>, WeightRows> held_;
    /// By mixture.
    std::map<std::pair<int, Lane>, std::unique_ptr<ExpertShelf>> shelves_;
};

}  // namespace layerlane
