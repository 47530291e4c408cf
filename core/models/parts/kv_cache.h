#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <unordered_map>

#include "core/nn/module.h"

namespace layerlane {

/// Both [batch, heads, tokens, head size].
struct KeysAndValues {
    at::Tensor keys;
    at::Tensor values;
};

/// The KV cache of one run, for all layers. A layer's tensors are allocated at their full size on its first
/// call, on its device, and follow it if it moves.
class KvCache {
public:
    /// `capacity` is the most tokens in each sequence.
    explicit KvCache(int64_t capacity) : capacity_(capacity) {}

    /// The number of tokens that have passed through all the layers.
    int64_t length() const { return length_; }
    /// Call this once for each step, after the last layer.
    void advance(int64_t tokens) { length_ += tokens; }

    /// How many earlier tokens a layer with this window (0 for none) still attends to.
    static int64_t visible(int64_t length, int64_t window) {
        return window > 0 ? std::min(length, window - 1) : length;
    }

    /// Stores the step's `fresh` keys and values for `layer`. Returns all that the layer attends to: the
    /// earlier ones within `window` (0 for no limit), followed by the fresh ones. Throws Error if the
    /// capacity is exceeded.
    KeysAndValues extend(const Module& layer, const KeysAndValues& fresh, int64_t window);

    /// The same for one tensor of an exported graph's layer. `number` tells that layer's tensors apart.
    at::Tensor extend(const Module& layer, size_t number, const at::Tensor& fresh);
    /// Stores a cross-attention's keys or values, which are computed only once, from the encoder's output.
    void keep(const Module& layer, at::Tensor KeysAndValues::* which, const at::Tensor& fresh);
    /// What keep() stored for `layer`, moved to `device`. Throws Error if there is nothing.
    KeysAndValues kept(const Module& layer, c10::Device device);

    /// The bytes allocated for `layer` itself, without its children.
    int64_t bytesOf(const Module& layer) const;

private:
    void requireRoom(const at::Tensor& fresh) const;
    at::Tensor extend(at::Tensor& stored, const at::Tensor& fresh, int64_t window) const;

    int64_t capacity_;
    int64_t length_ = 0;
    std::unordered_map<const Module*, KeysAndValues> layers_;
    std::unordered_map<const Module*, std::map<size_t, at::Tensor>> numbered_;
};

}  // namespace layerlane
