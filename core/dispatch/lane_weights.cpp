#include "core/dispatch/lane_weights.h"

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/device/devices.h"

namespace layerlane {
namespace {

class LaneMatrix final : public StoredMatrix {
public:
    LaneMatrix(std::shared_ptr<WeightStore> store, KeptWeight weight, c10::Device device,
               const StoredForm& form)
        : store_(std::move(store)), weight_(std::move(weight)), device_(device), form_(form) {}

    void forEachSlice(const Visit& visit) const override {
        store_->streamer.forEachSlice(weight_, device_, visit);
    }
    WeightRows gather(const at::Tensor& indices) const override {
        return store_->streamer.gather(weight_, indices);
    }
    int64_t bytes() const override { return form_.bytes; }
    const Encoding& encoding() const override { return form_.encoding; }
    bool wantsExactProducts() const override { return store_->exactProducts; }

private:
    std::shared_ptr<WeightStore> store_;
    KeptWeight weight_;
    c10::Device device_;
    StoredForm form_;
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
        for (const std::string& name : {item.fullName, item.storage}) {
            if (!kept.onDisk && store_->checkpoint && store_->checkpoint->contains(name))
                kept.onDisk = diskRows(store_->checkpoint, name, item);
        }
        // The hook itself moves a model's own tensor to a GPU.
        const Lane lane = item.placement.lane;
        if (lane.isDisk() || (lane.isGpu() && !kept.onDisk && !item.form.isReduced())) continue;
        std::weak_ptr<ResidentRows>& shared = store_->resident[{item.storage, lane, item.form.precision}];
        kept.resident = shared.expired() ? std::make_shared<ResidentRows>() : shared.lock();
        shared = kept.resident;
    }
}

void LaneWeights::load() {
    for (auto& [name, entry] : entries_) {
        const auto& [item, kept] = entry;
        if (!kept.onDisk && !item.weight->isLoaded()) {
            throw InputError(concat("The weight ", inQuotes(item.weight->path()),
                                    " has no value: the model was built ",
                                    "empty. Dispatch it with a checkpoint that holds this weight."));
        }
        if (!kept.onDisk && (item.placement.lane.isDisk() || item.form.isReduced())) writeOut(entry);
        if (item.placement.lane.isDisk() && item.form.isReduced()) cacheConverted(*kept.onDisk);
        if (!kept.resident) continue;
        if (!kept.resident->rows.values.defined()) {
            kept.resident->rows = kept.onDisk
                                      ? store_->streamer.load(*kept.onDisk, deviceOf(item.placement.lane))
                                      : WeightRows{item.weight->get().cpu()};
        }
        if (!item.placement.isStreamed() || item.form.isGathered || store_->pinningHasFailed) continue;
        store_->pinningHasFailed = !kept.resident->pin(*currentGpus());
        if (store_->pinningHasFailed)
            warn(
                "The system refused to pin all streamed weights, so the rest are copied more slowly than "
                "predicted.");
    }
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

void LaneWeights::cacheConverted(DiskRows& weight) const {
    try {
        if (!store_->converted)
            store_->converted = std::make_unique<TensorCache>(TensorCache::ofConvertedWeights());
        weight.useCache(*store_->converted);
    } catch (const Error& error) {
        if (std::exchange(store_->cacheHasFailed, true)) return;
        warn(concat(
            "Some weights cannot be kept converted, so they are converted on every read, which is slow. ",
            error.what()));
    }
}

bool LaneWeights::contains(const std::string& name) const {
    const auto found = entries_.find(name);
    return found != entries_.end() && (found->second.kept.resident || found->second.kept.onDisk);
}

at::Tensor LaneWeights::read(const std::string& name) const {
    const auto& [item, kept] = entries_.at(name);
    return kept.resident && !item.form.encoding ? kept.resident->rows.values
                                                : kept.onDisk->original().readWhole();
}

std::shared_ptr<const TensorLocation> LaneWeights::locate(const std::string& name) const {
    const auto& [item, kept] = entries_.at(name);
    // A quantised matrix has no plain rows, and so only the checkpoint knows where it lies.
    if (item.weight->encoding() && store_->checkpoint && store_->checkpoint->contains(item.fullName))
        return store_->checkpoint->locate(item.fullName);
    const TensorLocation* location = kept.onDisk ? kept.onDisk->original().location() : nullptr;
    return location != nullptr ? std::make_shared<const TensorLocation>(*location) : nullptr;
}

at::Tensor LaneWeights::borrow(const std::string& name, c10::Device device) {
    return store_->streamer.borrow(entries_.at(name).kept, device).values;
}

std::shared_ptr<const StoredMatrix> LaneWeights::matrix(const std::string& name, c10::Device device) {
    const auto& [item, kept] = entries_.at(name);
    const bool takenInParts =
        item.placement.isStreamed() && (item.form.isGathered || (item.form.isMatrix && device.is_cpu()));
    if (!takenInParts && !item.form.encoding) return nullptr;
    return std::make_shared<LaneMatrix>(store_, kept, device, item.form);
}

}  // namespace layerlane
