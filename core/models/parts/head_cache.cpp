#include "core/models/parts/head_cache.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cstring>

#include "core/device/devices.h"
#include "core/kernels/fused_attention.h"

namespace layerlane {
namespace {

/// For one token, LibTorch's copy takes far longer to set up than to do.
void copyToken(const at::Tensor& fresh, const at::Tensor& stored, int64_t row) {
    const int64_t itemBytes = fresh.element_size();
    const auto* from = static_cast<const std::byte*>(fresh.const_data_ptr());
    auto* to =
        static_cast<std::byte*>(stored.mutable_data_ptr()) + row * stored.stride(tokenAxis) * itemBytes;
    const c10::IntArrayRef sizes = fresh.sizes();
    const c10::IntArrayRef strides = fresh.strides();
    const int64_t headBytes = stored.stride(1) * itemBytes;
    for (int64_t sequence = 0; sequence < sizes[0]; ++sequence) {
        for (int64_t head = 0; head < sizes[1]; ++head, to += headBytes)
            std::memcpy(to, from + (sequence * strides[0] + head * strides[1]) * itemBytes,
                        sizes[3] * itemBytes);
    }
}

}  // namespace

const HeadTensor& HeadCache::extend(LayerStates& states, const Module& owner, size_t number,
                                    const at::Tensor& fresh, int64_t window) {
    const CachePlacement placement = states.placementOf(owner);
    auto& cache = states.of<HeadCache>(owner, number, states.roomFor(window), window, placement.precision);
    const at::Tensor rows = placement.isInRam ? moveTensor(fresh, at::kCPU) : fresh;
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
    on(fresh.device());
    oldest_ = std::max(past == 0 ? 0 : oldest_, past + fresh.size(tokenAxis) - room_);
    const HeadTensor kept =
        precision_ == CachePrecision::Int8 ? HeadTensor::inInt8(fresh) : HeadTensor{fresh};
    writeRows(stored_.numbers, past, kept.numbers);
    if (kept.scales.defined()) writeRows(stored_.scales, past, kept.scales);
    return stored_;
}

void HeadCache::writeRows(at::Tensor& stored, int64_t past, const at::Tensor& fresh) const {
    if (!stored.defined())
        stored = allocate({fresh.size(0), fresh.size(1), room_, fresh.size(3)}, fresh.options());
    const int64_t tokens = fresh.size(tokenAxis);
    const int64_t row = past % room_;
    if (tokens == 1 && fresh.is_cpu() && fresh.stride(3) == 1) return copyToken(fresh, stored, row);
    const int64_t beforeEnd = std::min(tokens, room_ - row);
    stored.narrow(tokenAxis, row, beforeEnd).copy_(fresh.narrow(tokenAxis, 0, beforeEnd));
    if (beforeEnd < tokens)
        stored.narrow(tokenAxis, 0, tokens - beforeEnd).copy_(fresh.slice(tokenAxis, beforeEnd));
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
