#include "core/models/parts/kv_cache.h"

#include <ATen/ATen.h>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/device/memory.h"

namespace layerlane {
namespace {

constexpr int64_t tokenAxis = 2;

/// A layer may be moved between two steps.
void followLayer(at::Tensor& stored, c10::Device device) {
    if (stored.device() == device) return;
    at::Tensor moved;
    setAside(device, [&] { moved = at::empty(stored.sizes(), stored.options().device(device)); });
    moved.copy_(moveTensor(stored, at::kCPU));
    setAside(stored.device(), [&] { stored = moved; });
}

}  // namespace

void KvCache::requireRoom(const at::Tensor& fresh) const {
    if (length_ + fresh.size(tokenAxis) > capacity_)
        throw Error(concat("The cache has room for ", capacity_, " tokens only."));
}

at::Tensor KvCache::extend(const Module& layer, size_t number, const at::Tensor& fresh) {
    requireRoom(fresh);
    return extend(numbered_[&layer][number], fresh, 0);
}

KeysAndValues KvCache::extend(const Module& layer, const KeysAndValues& fresh, int64_t window) {
    requireRoom(fresh.keys);
    KeysAndValues& stored = layers_[&layer];
    return {extend(stored.keys, fresh.keys, window), extend(stored.values, fresh.values, window)};
}

at::Tensor KvCache::extend(at::Tensor& stored, const at::Tensor& fresh, int64_t window) const {
    const int64_t room = window > 0 ? std::min(window, capacity_) : capacity_;
    if (!stored.defined()) {
        setAside(fresh.device(), [&] {
            stored = at::empty({fresh.size(0), fresh.size(1), room, fresh.size(3)}, fresh.options());
        });
    }
    followLayer(stored, fresh.device());
    const int64_t tokens = fresh.size(tokenAxis);
    if (length_ + tokens <= room) {
        stored.narrow(tokenAxis, length_, tokens).copy_(fresh);
        return stored.narrow(tokenAxis, 0, length_ + tokens);
    }
    const int64_t earlier = visible(length_, window);
    at::Tensor all =
        at::cat({stored.narrow(tokenAxis, std::min(length_, room) - earlier, earlier), fresh}, tokenAxis);
    stored.copy_(all.slice(tokenAxis, -room));
    return all;
}

void KvCache::keep(const Module& layer, at::Tensor KeysAndValues::* which, const at::Tensor& fresh) {
    at::Tensor& stored = layers_[&layer].*which;
    setAside(fresh.device(), [&] { stored = at::empty(fresh.sizes(), fresh.options()); });
    stored.copy_(fresh);
}

KeysAndValues KvCache::kept(const Module& layer, c10::Device device) {
    const auto found = layers_.find(&layer);
    if (found == layers_.end()) throw Error("A decoder's first step needs its encoder's input.");
    followLayer(found->second.keys, device);
    followLayer(found->second.values, device);
    return found->second;
}

int64_t KvCache::bytesOf(const Module& layer) const {
    if (const auto own = numbered_.find(&layer); own != numbered_.end()) {
        size_t bytes = 0;
        for (const auto& [number, tensor] : own->second) bytes += tensor.storage().nbytes();
        return static_cast<int64_t>(bytes);
    }
    const auto found = layers_.find(&layer);
    if (found == layers_.end()) return 0;
    return static_cast<int64_t>(found->second.keys.storage().nbytes() +
                                found->second.values.storage().nbytes());
}

}  // namespace layerlane
