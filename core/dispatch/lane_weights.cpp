#include "core/dispatch/lane_weights.h"

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

std::shared_ptr<const DiskWeight> diskWeight(std::shared_ptr<const WeightSource> source,
                                             const std::string& name, const Weight& weight) {
    return std::make_shared<const DiskWeight>(
        DiskWeight{std::move(source), name, static_cast<int64_t>(weight.peek().nbytes())});
}

}  // namespace

LaneWeights::LaneWeights(std::shared_ptr<WeightStore> store, const std::vector<Item>& items)
    : store_(std::move(store)) {
    for (const Item& item : items) {
        Entry& entry = entries_[item.name] = {item};
        for (const std::string& name : {item.storage, item.fullName}) {
            if (store_->checkpoint && store_->checkpoint->contains(name)) {
                entry.onDisk = diskWeight(store_->checkpoint, name, *item.weight);
            }
        }
        if (!item.lane.isCpu()) continue;
        std::weak_ptr<at::Tensor>& shared = store_->inMemory[item.storage];
        entry.inMemory = shared.expired() ? std::make_shared<at::Tensor>() : shared.lock();
        shared = entry.inMemory;
    }
}

void LaneWeights::load() {
    for (auto& [name, entry] : entries_) {
        const Weight& weight = *entry.item.weight;
        if (!entry.onDisk && !weight.isLoaded()) {
            throw InputError(concat("The weight ", inQuotes(weight.path()),
                                    " has no value: the model was built ",
                                    "empty. Dispatch it with a checkpoint that holds this weight."));
        }
        if (entry.inMemory && !entry.inMemory->defined()) {
            *entry.inMemory = entry.onDisk ? read(name) : weight.get().cpu();
        }
        if (!entry.item.lane.isDisk() || entry.onDisk) continue;
        if (!store_->offloadFolder) {
            throw InputError(concat("The plan puts ", inQuotes(weight.path()),
                                    " on disk, but it exists in no file. ", "Give an offload folder."));
        }
        store_->offloadFolder->write(entry.item.fullName, weight.get());
        store_->offloadIndexIsStale = true;
        entry.onDisk = diskWeight(store_->offloadFolder, entry.item.fullName, weight);
    }
}

bool LaneWeights::contains(const std::string& name) const {
    const auto found = entries_.find(name);
    return found != entries_.end() && (found->second.inMemory || found->second.onDisk);
}

at::Tensor LaneWeights::read(const std::string& name) const {
    const Entry& entry = entries_.at(name);
    if (entry.inMemory && entry.inMemory->defined()) return *entry.inMemory;
    return entry.onDisk->source->read(entry.onDisk->name);
}

at::Tensor LaneWeights::borrow(const std::string& name, c10::Device device) {
    const Entry& entry = entries_.at(name);
    return entry.inMemory ? store_->streamer.fromMemory(*entry.inMemory, device)
                          : store_->streamer.fromDisk(entry.onDisk, device);
}

}  // namespace layerlane
