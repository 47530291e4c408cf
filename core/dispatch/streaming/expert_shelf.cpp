#include "core/dispatch/streaming/expert_shelf.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/device/memory.h"

namespace layerlane {
namespace {

/// Copying an expert into its slot takes about a quarter as long as reading it from the disk.
constexpr double missesWorthCopying = 0.8;

bool hasShapeOf(const at::Tensor& tensor, const at::Tensor& like) {
    if (!tensor.defined() || !like.defined()) return tensor.defined() == like.defined();
    return tensor.sizes() == like.sizes() && tensor.scalar_type() == like.scalar_type();
}

}  // namespace

void ExpertShelf::setSlots(int64_t count, int64_t streamedExperts) {
    gain_ = {count, streamedExperts};
    std::ranges::sort(slots_, std::greater(), &Slot::wantedIn);
    setAside(device_, [&] { slots_.resize(static_cast<size_t>(count)); });
}

void ExpertShelf::want(int expert) {
    if (announced_.empty()) ++call_;
    if (announced_.empty() || announced_.back() != expert) announced_.push_back(expert);
    if (const auto slot = std::ranges::find(slots_, expert, &Slot::expert); slot != slots_.end())
        slot->wantedIn = call_;
}

void ExpertShelf::beginCall() {
    if (!announced_.empty()) gain_.note(std::exchange(announced_, {}));
}

const WeightRows* ExpertShelf::find(const ExpertPart& name) const {
    const auto slot = std::ranges::find(slots_, name.expert, &Slot::expert);
    if (slot == slots_.end()) return nullptr;
    const auto part = slot->parts.find(name.part);
    return part != slot->parts.end() && part->second.isFilled ? &part->second.rows : nullptr;
}

bool ExpertShelf::hasRoomFor(int expert) const {
    return std::ranges::any_of(
        slots_, [&](const Slot& slot) { return slot.expert == expert || slot.expert == nobody; });
}

ExpertShelf::Slot* ExpertShelf::slotFor(int expert) {
    if (const auto own = std::ranges::find(slots_, expert, &Slot::expert); own != slots_.end()) return &*own;
    const auto oldest = std::ranges::min_element(slots_, {}, &Slot::wantedIn);
    if (oldest == slots_.end() || oldest->wantedIn == call_) return nullptr;
    if (device_.is_cpu() && oldest->expert != nobody && !gain_.missesLessThan(missesWorthCopying))
        return nullptr;
    oldest->expert = expert;
    oldest->wantedIn = call_;
    for (auto& [number, part] : oldest->parts) part.isFilled = false;
    return &*oldest;
}

const WeightRows* ExpertShelf::store(const ExpertPart& name, const WeightRows& like,
                                     c10::function_ref<void(const WeightRows&)> fill) {
    Slot* const slot = slotFor(name.expert);
    if (slot == nullptr) return nullptr;
    const auto known = slot->parts.find(name.part);
    WeightRows rows = like;
    if (known != slot->parts.end() && hasShapeOf(known->second.rows.values, like.values) &&
        hasShapeOf(known->second.rows.sides, like.sides)) {
        rows.values = known->second.rows.values;
        rows.sides = known->second.rows.sides;
    } else {
        // So that calls inside and outside inference mode may both fill them.
        const c10::InferenceMode ordinaryTensors(false);
        setAside(device_, [&] {
            // An expert in another form may have left parts that would not fit beside this one's.
            std::erase_if(slot->parts, [](const auto& entry) { return !entry.second.isFilled; });
            rows.values = at::empty(like.values.sizes(), like.values.options().device(device_));
            if (like.sides.defined())
                rows.sides = at::empty(like.sides.sizes(), like.sides.options().device(device_));
        });
    }
    Part& part = slot->parts[name.part] = {std::move(rows)};
    fill(part.rows);
    part.isFilled = true;
    return &part.rows;
}

}  // namespace layerlane
