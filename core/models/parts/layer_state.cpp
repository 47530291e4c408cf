#include "core/models/parts/layer_state.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/device/memory.h"
#include "core/models/parts/composite.h"

namespace layerlane {

at::Tensor LayerState::allocate(c10::IntArrayRef shape, const at::TensorOptions& options) {
    at::Tensor tensor;
    setAside(options.device(), [&] { tensor = at::empty(shape, options); });
    return tensor;
}

void LayerState::move(at::Tensor& stored, c10::Device device) {
    if (!stored.defined() || stored.device() == device) return;
    const at::Tensor moved = allocate(stored.sizes(), stored.options().device(device));
    // Between two GPUs it goes by way of RAM, a head at a time.
    for (int64_t sequence = 0; sequence < stored.size(0); ++sequence) {
        for (int64_t head = 0; head < stored.size(1); ++head)
            moved[sequence][head].copy_(device.is_cpu() ? stored[sequence][head]
                                                        : moveTensor(stored[sequence][head], at::kCPU));
    }
    setAside(stored.device(), [&] { stored = moved; });
}

void LayerStates::begin(const Pass& pass, int64_t length) {
    if (length > capacity_) throw Error(concat("The cache has room for ", capacity_, " tokens only."));
    pass_ = pass;
    length_ = length;
}

CachePlacement LayerStates::placementOf(const Module& module) const {
    if (placements_ == nullptr) return {};
    const auto found = placements_->find(&module);
    return found != placements_->end() ? found->second : CachePlacement();
}

bool LayerStates::canRewindTo(int64_t tokens) const {
    return std::ranges::all_of(
        states_, [&](const auto& entry) { return !entry.second || entry.second->canRewindTo(tokens); });
}

int64_t LayerStates::bytesOf(const Module& module) const {
    int64_t bytes = 0;
    for (auto entry = states_.lower_bound({&module, 0});
         entry != states_.end() && entry->first.first == &module; ++entry)
        bytes += entry->second ? entry->second->bytes() : 0;
    return bytes;
}

LayerStates* statesOf(const Arguments& arguments) {
    const Value& states = arguments.keywords[keyword::cache];
    return states.isNothing() ? nullptr : states.as<LayerStates*>();
}

}  // namespace layerlane
