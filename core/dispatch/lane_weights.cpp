#include "core/dispatch/lane_weights.h"

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/dispatch/streaming/recoding.h"

namespace layerlane {
namespace {

class LaneMatrix final : public StoredMatrix {
public:
    LaneMatrix(std::shared_ptr<WeightStore> store, KeptWeight weight, c10::Device device, int64_t bytes,
               Lane promptOn = Lane::cpu())
        : store_(std::move(store)),
          weight_(std::move(weight)),
          device_(device),
          bytes_(bytes),
          promptOn_(promptOn) {}

    void forEachSlice(const Visit& visit) const override {
        store_->streamer.forEachSlice(weight_, device_, visit);
    }
    const WeightRows* resident() const override {
        const bool isThere = weight_.resident && weight_.resident->rows.values.device() == device_;
        return isThere ? &weight_.resident->rows : nullptr;
    }
    WeightRows gather(const at::Tensor& indices) const override {
        return store_->streamer.gather(weight_, indices);
    }
    int64_t bytes() const override { return bytes_; }
    const Encoding& encoding() const override {
        return weight_.resident ? weight_.resident->rows.encoding : weight_.onDisk->encoding();
    }
    bool wantsExactProducts() const override { return store_->exactProducts; }
    std::unique_ptr<StoredMatrix> forGpu(int64_t tokens) const override {
        // Weights that are held for a long prompt stay on one device, even for a short last chunk.
        if (!promptOn_.isGpu() || store_->use != WeightUse::Prompt ||
            (tokens < fewestTokensForGpu && !store_->streamer.isHolding()))
            return nullptr;
        return std::make_unique<LaneMatrix>(store_, weight_, deviceOf(promptOn_), bytes_);
    }
    c10::Device device() const override { return device_; }

private:
    std::shared_ptr<WeightStore> store_;
    KeptWeight weight_;
    c10::Device device_;
    int64_t bytes_;
    Lane promptOn_;
};

std::shared_ptr<DiskRows> diskRows(const std::shared_ptr<const WeightSource>& source, const std::string& name,
                                   const LaneWeights::Item& item) {
    return std::make_shared<DiskRows>(source, name, *item.weight, item.form.precision);
}

}  // namespace

WeightStore::WeightStore() {
    static std::once_flag checked;
    std::call_once(checked, [] {
        if (const auto warning = kernelWarning(kernelRelease())) warn(*warning);
    });
}

LaneWeights::LaneWeights(std::shared_ptr<WeightStore> store, const std::vector<Item>& items)
    : store_(std::move(store)) {
    for (const Item& item : items) {
        KeptWeight& kept = entries_.emplace(item.name, Entry{item}).first->second.kept;
        kept.isRouted = item.isRouted;
        kept.runsOn = item.placement.runsOn;
        if (item.placement.isStreamed()) kept.ofExpert = item.ofExpert;
        for (const std::string& name : {item.fullName, item.storage}) {
            if (!kept.onDisk && store_->checkpoint && store_->checkpoint->contains(name))
                kept.onDisk = diskRows(store_->checkpoint, name, item);
        }
        // The hook itself moves a model's own tensor to a GPU.
        const Lane lane = item.placement.lane;
        if (lane.isDisk() || (lane.isGpu() && !kept.onDisk && !item.form.isReduced())) continue;
        std::weak_ptr<ResidentRows>& shared =
            store_->resident[{item.storage, lane, item.form.encoding.codec}];
        kept.resident = shared.expired() ? std::make_shared<ResidentRows>() : shared.lock();
        shared = kept.resident;
    }
}

void LaneWeights::load() {
    for (auto& [name, entry] : entries_) {
        const Item& item = entry.item;
        const KeptWeight& kept = entry.kept;
        if (!kept.onDisk && !item.weight->isLoaded()) {
            throw InputError(concat("The weight ", inQuotes(item.weight->path()),
                                    " has no value: the model was built ",
                                    "empty. Dispatch it with a checkpoint that holds this weight."));
        }
        if (!kept.onDisk && (item.placement.lane.isDisk() || item.form.isReduced())) writeOut(entry);
        if (item.placement.lane.isDisk() && (item.form.isReduced() || item.form.isPacked()))
            cacheConverted(entry);
        if (kept.resident) loadResident(entry);
        if (item.standIn.bytes > 0 && kept.onDisk) loadStandIn(entry);
    }
}

void LaneWeights::loadResident(Entry& entry) const {
    const Item& item = entry.item;
    KeptWeight& kept = entry.kept;
    ResidentRows& resident = *kept.resident;
    if (!resident.rows.values.defined() && !resident.staysOnDisk && kept.onDisk && item.form.isPacked())
        loadPacked(entry);
    if (resident.staysOnDisk) {
        kept.resident.reset();
        kept.isUnplanned = true;
        return;
    }
    if (!resident.rows.values.defined()) {
        resident.rows = kept.onDisk ? store_->streamer.load(*kept.onDisk, deviceOf(item.placement.lane))
                                    : WeightRows{item.weight->get().cpu()};
    }
    const bool visitsGpu = item.placement.isStreamed() || item.placement.promptOn.isGpu();
    if (!visitsGpu || item.form.isGathered || store_->pinningHasFailed) return;
    store_->pinningHasFailed = !resident.pin(*currentGpus());
    if (store_->pinningHasFailed)
        warn(
            "The system refused to pin all streamed weights, so the rest are copied more slowly than "
            "predicted.");
}

void LaneWeights::loadPacked(const Entry& entry) const {
    const Item& item = entry.item;
    ResidentRows& resident = *entry.kept.resident;
    if (auto packed =
            readPacked(*entry.kept.onDisk, store_->streamer.loader(), deviceOf(item.placement.lane))) {
        resident.rows = std::move(*packed);
        return;
    }
    const Lane lane = item.placement.lane;
    const int64_t excess = static_cast<int64_t>(item.weight->peek().nbytes()) - item.form.bytes;
    const bool hasRoom = excess <= store_->spareOn(lane);
    resident.staysOnDisk = !hasRoom;
    resident.excessBytes = hasRoom ? excess : 0;
    store_->spareOn(lane) -= resident.excessBytes;
    if (resident.staysOnDisk && !std::exchange(store_->packingHasFailed, true))
        warn(concat(
            inQuotes(item.weight->path()),
            " has too many unusual weights to be packed, and the budget has no room for it unpacked. Such "
            "matrices are read from the disk, which is slower than predicted. Turn packing off for this "
            "model."));
}

void LaneWeights::loadStandIn(Entry& entry) const {
    const c10::Device device = deviceOf(entry.item.placement.runsOn);
    const Encoding& encoding = entry.item.standIn.encoding;
    const DiskRows& original = *entry.kept.onDisk;
    entry.standIn = std::make_shared<ResidentRows>();
    entry.standIn->rows = encoding ? readReduced(original, encoding, store_->streamer.loader(), device)
                                   : store_->streamer.load(original, device);
}

int64_t LaneWeights::stockShelf() {
    int64_t bytes = 0;
    for (const auto& [name, entry] : entries_) bytes += store_->streamer.stockShelf(entry.kept);
    return bytes;
}

void LaneWeights::writeOut(Entry& entry) const {
    const Item& item = entry.item;
    if (!store_->offloadFolder) {
        throw InputError(concat("The plan ", item.placement.lane.isDisk() ? "puts " : "converts ",
                                inQuotes(item.weight->path()), item.placement.lane.isDisk() ? " on disk" : "",
                                ", but it exists in no file. Give an offload folder."));
    }
    store_->offloadFolder->write(item.fullName, item.weight->get());
    store_->offloadIndexIsStale = true;
    entry.kept.onDisk = diskRows(store_->offloadFolder, item.fullName, item);
}

void LaneWeights::cacheConverted(const Entry& entry) const {
    try {
        if (!store_->converted)
            store_->converted = std::make_unique<TensorCache>(TensorCache::ofConvertedWeights());
        DiskRows& weight = *entry.kept.onDisk;
        if (entry.item.form.isPacked()) return weight.usePackedCopy(*store_->converted);
        weight.useCache(*store_->converted);
    } catch (const Error& error) {
        if (std::exchange(store_->cacheHasFailed, true)) return;
        warn(concat(entry.item.form.isPacked()
                        ? "Some weights cannot be given a packed copy, so the checkpoint is read. "
                        : "Some weights cannot be kept converted, so they are converted on every read, which "
                          "is slow. ",
                    error.what()));
    }
}

bool LaneWeights::contains(const std::string& name) const {
    const auto found = entries_.find(name);
    return found != entries_.end() && (found->second.kept.resident || found->second.kept.onDisk);
}

at::Tensor LaneWeights::read(const std::string& name) const {
    const KeptWeight& kept = entries_.at(name).kept;
    return kept.resident && !kept.resident->rows.encoding ? kept.resident->rows.values
                                                          : kept.onDisk->original().readWhole();
}

std::shared_ptr<const TensorLocation> LaneWeights::locate(const std::string& name) const {
    const auto& [item, kept, standIn] = entries_.at(name);
    // A quantised matrix has no plain rows, and so only the checkpoint knows where it lies.
    if (item.weight->encoding() && store_->checkpoint && store_->checkpoint->contains(item.fullName))
        return store_->checkpoint->locate(item.fullName);
    const TensorLocation* location = kept.onDisk ? kept.onDisk->original().location() : nullptr;
    return location != nullptr ? std::make_shared<const TensorLocation>(*location) : nullptr;
}

KeptWeight LaneWeights::inUse(const Entry& entry) const {
    return store_->use == WeightUse::Guesses && entry.standIn ? KeptWeight{entry.standIn} : entry.kept;
}

at::Tensor LaneWeights::borrow(const std::string& name, c10::Device device) {
    return store_->streamer.borrow(inUse(entries_.at(name)), device).values;
}

std::shared_ptr<const StoredMatrix> LaneWeights::matrix(const std::string& name, c10::Device device) {
    const Entry& entry = entries_.at(name);
    const auto& [item, kept, standIn] = entry;
    if (store_->use == WeightUse::Guesses && standIn)
        return standIn->rows.encoding
                   ? std::make_shared<LaneMatrix>(store_, inUse(entry), device, item.standIn.bytes)
                   : nullptr;
    const Placement& placement = item.placement;
    const bool takenInParts =
        placement.isStreamed() && (item.form.isGathered || (item.form.isMatrix && device.is_cpu()));
    const Lane promptOn = item.form.isMatrix ? placement.promptOn : Lane::cpu();
    if (!takenInParts && !item.form.encoding && !promptOn.isGpu()) return nullptr;
    return std::make_shared<LaneMatrix>(store_, kept, device, item.form.bytes, promptOn);
}

}  // namespace layerlane
