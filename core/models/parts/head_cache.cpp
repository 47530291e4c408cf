#include "core/models/parts/head_cache.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/base/tile_sizes.h"
#include "core/device/devices.h"
#include "core/kernels/fused_attention.h"

namespace layerlane {

HeadCache& HeadCache::of(LayerStates& states, const Module& owner, size_t number, int64_t window) {
    return states.of<HeadCache>(owner, number, states.roomFor(window), window,
                                states.placementOf(owner).precision);
}

const HeadTensor& HeadCache::extend(LayerStates& states, const Module& owner, size_t number,
                                    const at::Tensor& fresh, int64_t window) {
    HeadCache& cache = of(states, owner, number, window);
    const at::Tensor rows = states.placementOf(owner).isInRam ? moveTensor(fresh, at::kCPU) : fresh;
    if (states.node() == TokenTree::noNode) return cache.write(states.pass().past, rows);
    // A copy, since the rows may be a view of something much larger.
    cache.guesses_.push_back({states.pass().past, rows.clone()});
    cache.putInPlace(states.node());
    return cache.stored_;
}

const HeadTensor& HeadCache::revisit(LayerStates& states, const Module& owner, size_t number) {
    auto& cache = states.of<HeadCache>(owner, number, 0);
    if (states.node() != TokenTree::noNode) cache.putInPlace(states.node());
    return cache.stored_;
}

void HeadCache::putInPlace(int node) {
    Guess& wanted = guesses_.at(node);
    if (wanted.isInPlace) return;
    for (Guess& guess : guesses_) guess.isInPlace = guess.isInPlace && guess.position != wanted.position;
    write(wanted.position, wanted.rows);
    wanted.isInPlace = true;
}

void HeadCache::keepGuesses(const std::vector<int>& path) {
    for (const int node : path) putInPlace(node);
    guesses_.clear();
}

const HeadTensor& HeadCache::write(int64_t past, const at::Tensor& fresh) {
    prepareFor(past, fresh).store(past, fresh);
    return stored_;
}

const HeadTensor& HeadCache::prepareFor(int64_t past, const at::Tensor& fresh) {
    on(fresh.device());
    oldest_ = std::max(past == 0 ? 0 : oldest_, past + fresh.size(tokenAxis) - room_);
    const auto provide = [&](at::Tensor& stored, int64_t width, at::ScalarType dtype) {
        if (!stored.defined())
            stored = allocate({fresh.size(0), fresh.size(1), room_, width}, fresh.options().dtype(dtype));
    };
    const int64_t size = fresh.size(3);
    const bool isInt8 = precision_ == CachePrecision::Int8;
    provide(stored_.numbers, size, isInt8 ? at::kChar : fresh.scalar_type());
    if (isInt8) provide(stored_.scales, size / int8CacheGroup(size), at::kHalf);
    return stored_;
}

const HeadTensor& HeadCache::on(c10::Device device) {
    move(stored_.numbers, device);
    move(stored_.scales, device);
    return stored_;
}

bool HeadCache::canRewindTo(int64_t tokens) const {
    return tokens == 0 || std::max<int64_t>(tokens - window_ + 1, 0) >= oldest_;
}

}  // namespace layerlane
