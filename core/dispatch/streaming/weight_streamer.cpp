#include "core/dispatch/streaming/weight_streamer.h"

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>

#include "core/base/log.h"
#include "core/device/activity.h"
#include "core/device/devices.h"
#include "core/device/memory.h"
#include "core/device/out_of_memory.h"

namespace layerlane {
namespace {

constexpr int64_t loaderRing = 32 * mebibyte;

/// What tells a weight from the others that are held.
const void* identityOf(const KeptWeight& weight) {
    return weight.resident ? static_cast<const void*>(weight.resident.get()) : weight.onDisk.get();
}

WeightRows formOf(const KeptWeight& weight) {
    return weight.resident ? weight.resident->rows : weight.onDisk->emptyOn(at::kMeta);
}

void copyRows(const WeightRows& from, const WeightRows& to) {
    to.values.copy_(from.values);
    if (from.sides.defined()) to.sides.copy_(from.sides);
}

/// For a weight that has a shelf.
ExpertPart partOf(const KeptWeight& weight) {
    return weight.ofExpert.value_or(ExpertPart());
}

}  // namespace

void WeightStreamer::configure(const Staging& staging, bool readsAhead, bool bufferedReads) {
    prefetcher_ = std::make_unique<Prefetcher>(Prefetcher::Settings{staging.ring, readsAhead, bufferedReads});
    expertReader_ =
        std::make_unique<Prefetcher>(Prefetcher::Settings{staging.expertRing, false, bufferedReads});
    readsAhead_ = readsAhead;
    // A model with this much on disk is short of RAM, and caching what stays resident would hold it twice.
    const bool loadsDirect = std::max(staging.ring, staging.expertRing) >= loaderRing && !bufferedReads;
    loader_ = loadsDirect ? std::make_unique<Prefetcher>(Prefetcher::Settings{loaderRing, false}) : nullptr;
    gatheredBytes_ = 0;
    diskWeights_.clear();
    uploaders_.clear();
    for (const auto& [gpu, needs] : staging.gpus) uploaders_.try_emplace(gpu, deviceOf(gpu), needs);
}

void WeightStreamer::settle() {
    prefetcher_->settle();
    expertReader_->settle();
    if (loader_) loader_->settle();
    for (auto& [gpu, uploader] : uploaders_) uploader.settle();
}

void WeightStreamer::setHolding(bool holds) {
    isHolding_ = holds;
    setAside(at::kCPU, [&] { held_.clear(); });
    // A held block takes the room of the weights that a GPU is otherwise given ahead.
    for (auto& [gpu, uploader] : uploaders_) uploader.settle();
}

WeightRows WeightStreamer::load(const DiskRows& weight, c10::Device device) {
    return weight.read(loader_.get(), device);
}

Prefetcher& WeightStreamer::readerOf(const KeptWeight& weight) {
    diskWeights_.insert(weight.onDisk);
    return weight.isRouted ? *expertReader_ : *prefetcher_;
}

void WeightStreamer::setShelf(int mixture, Lane lane, int64_t slotCount, int64_t streamedExperts) {
    std::unique_ptr<ExpertShelf>& shelf = shelves_[{mixture, lane}];
    if (!shelf && slotCount > 0) shelf = std::make_unique<ExpertShelf>(deviceOf(lane));
    if (shelf) shelf->setSlots(slotCount, streamedExperts);
    if (slotCount == 0) shelves_.erase({mixture, lane});
}

void WeightStreamer::clearShelves() {
    for (const auto& [place, shelf] : shelves_) shelf->setSlots(0, 0);
    shelves_.clear();
}

ExpertShelf* WeightStreamer::shelfOf(const KeptWeight& weight) const {
    if (!weight.ofExpert) return nullptr;
    const auto shelf = shelves_.find({weight.ofExpert->mixture, weight.runsOn});
    return shelf != shelves_.end() ? shelf->second.get() : nullptr;
}

const WeightRows* WeightStreamer::shelved(const KeptWeight& weight) const {
    const ExpertShelf* shelf = shelfOf(weight);
    return shelf != nullptr ? shelf->find(partOf(weight)) : nullptr;
}

int64_t WeightStreamer::stockShelf(const KeptWeight& weight) {
    ExpertShelf* const shelf = shelfOf(weight);
    if (shelf == nullptr || shelved(weight) != nullptr || !shelf->hasRoomFor(partOf(weight).expert)) return 0;
    const WeightRows* stored = shelf->store(partOf(weight), formOf(weight), [&](const WeightRows& slot) {
        if (weight.resident) return copyRows(weight.resident->rows, slot);
        weight.onDisk->readInto(slot, loader_.get());
    });
    return stored != nullptr ? static_cast<int64_t>(stored->values.nbytes()) : 0;
}

const WeightRows* WeightStreamer::viaShelf(const KeptWeight& weight, c10::Device device) {
    ExpertShelf* const shelf = shelfOf(weight);
    if (shelf == nullptr) return nullptr;
    shelf->beginCall();
    if (shelf->device() != device) return nullptr;
    // While weights are held for a prompt's chunks, none may lose its slot, or it would be read again.
    if (const WeightRows* rows = shelved(weight); rows != nullptr || isHolding_) return rows;
    return shelf->store(partOf(weight), formOf(weight), [&](const WeightRows& slot) {
        if (device.is_cpu()) {
            const ActivityScope wait(Activity::DiskWait, device);
            return weight.onDisk->readInto(slot, &readerOf(weight));
        }
        const WeightRows uploaded = upload(weight, device);
        copyRows(uploaded, slot);
        giveBack(uploaded.values);
        giveBack(uploaded.sides);
    });
}

bool WeightStreamer::isAtHand(const KeptWeight& weight) const {
    const auto held = held_.lower_bound({identityOf(weight), Lane::gpu(0)});
    return shelved(weight) != nullptr || (held != held_.end() && held->first.first == identityOf(weight));
}

void WeightStreamer::expect(const KeptWeight& weight) {
    if (ExpertShelf* shelf = shelfOf(weight)) shelf->want(partOf(weight).expert);
    if (readsAhead_ && weight.isRouted && !weight.resident && !isAtHand(weight))
        weight.onDisk->announceTo(readerOf(weight));
}

WeightRows WeightStreamer::borrow(const KeptWeight& weight, c10::Device device) {
    if (weight.resident && weight.resident->rows.values.device() == device) return weight.resident->rows;
    if (const WeightRows* rows = viaShelf(weight, device)) return *rows;
    if (!isHolding_) return fetch(weight, device);
    const std::pair key(identityOf(weight), laneOf(device));
    const auto held = held_.find(key);
    return held != held_.end() ? held->second : held_[key] = fetch(weight, device);
}

WeightRows WeightStreamer::fetch(const KeptWeight& weight, c10::Device device) {
    if (!device.is_cpu() && !weight.isUnplanned) return upload(weight, device);
    const ActivityScope wait(Activity::DiskWait, device);
    if (device.is_cpu()) return weight.onDisk->read(&readerOf(weight), device);
    // It takes the room in which it would have been widened.
    WeightRows whole = weight.onDisk->emptyOn(device);
    weight.onDisk->readInto(whole, &readerOf(weight));
    return whole;
}

void WeightStreamer::giveBack(const at::Tensor& borrowed) noexcept {
    const auto uploader = borrowed.defined() ? uploaders_.find(laneOf(borrowed.device())) : uploaders_.end();
    if (uploader == uploaders_.end() || isHolding_) return;
    try {
        uploader->second.release(borrowed);
    } catch (const std::exception& error) {
        // A device in this state fails its next operation too, which can be reported properly.
        warn(messageOf(error));
    }
}

void WeightStreamer::forEachSlice(const KeptWeight& weight, c10::Device device,
                                  const StoredMatrix::Visit& visit) {
    if (!weight.resident && device.is_cpu() && !isHolding_) {
        if (const WeightRows* rows = viaShelf(weight, device)) return visit(0, *rows);
        return readSlices(weight, device, visit);
    }
    const WeightRows whole = borrow(weight, device);
    const auto finish = c10::make_scope_exit([&] {
        giveBack(whole.values);
        giveBack(whole.sides);
    });
    visit(0, whole);
}

WeightRows WeightStreamer::gather(const KeptWeight& weight, const at::Tensor& indices) {
    const c10::Device device = indices.device();
    WeightRows rows;
    if (weight.resident) {
        rows = weight.resident->rows.select(moveTensor(indices, weight.resident->rows.values.device()));
    } else {
        const at::Tensor onCpu = moveTensor(indices, at::kCPU);
        const ActivityScope wait(Activity::DiskWait, device);
        rows = weight.onDisk->gather(onCpu, gatheredBytes_);
    }
    rows.values = moveTensor(rows.values, device);
    rows.sides = moveTensor(rows.sides, device);
    return rows;
}

void WeightStreamer::readSlices(const KeptWeight& weight, c10::Device device,
                                const StoredMatrix::Visit& visit) {
    std::optional<ActivityScope> wait(std::in_place, Activity::DiskWait, device);
    weight.onDisk->forEachSlice(&readerOf(weight), [&](int64_t row, const WeightRows& slice) {
        wait.reset();
        visit(row, slice);
        wait.emplace(Activity::DiskWait, device);
    });
}

WeightRows WeightStreamer::upload(const KeptWeight& weight, c10::Device device) {
    Uploader& uploader = uploaders_.at(laneOf(device));
    // An expert that visits the card for a prompt may be cached in RAM.
    const WeightRows* const cached = shelved(weight);
    const WeightRows like = cached != nullptr ? *cached : formOf(weight);
    WeightRows whole{{}, {}, like.encoding, like.outputs, like.inputs};
    const auto send = [&](int64_t row, const WeightRows& slice) {
        const ActivityScope transfer(Activity::Transfer, device);
        const at::Tensor target = asRows(whole.values);
        if (weight.resident && weight.resident->isPinned()) {
            uploader.sendPinned(slice.values, whole.values, weight.resident);
        } else {
            uploader.send(slice.values, target.narrow(0, row, slice.values.size(0)));
        }
        if (slice.sides.defined() && row + slice.values.size(0) == target.size(0))
            uploader.send(slice.sides, whole.sides);
    };
    try {
        whole.values = uploader.reserve(like.values.sizes(), like.values.scalar_type());
        if (like.sides.defined()) whole.sides = uploader.reserve(like.sides.sizes(), at::kByte);
        if (!like.values.is_meta()) {
            send(0, {asRows(like.values.contiguous()), like.sides});
        } else {
            readSlices(weight, device, send);
        }
    } catch (...) {
        giveBack(whole.values);
        giveBack(whole.sides);
        throw;
    }
    return whole;
}

}  // namespace layerlane
