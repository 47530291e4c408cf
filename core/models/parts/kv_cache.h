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

/// The keys and values of one run. A layer's are allocated in full, where it runs, when it first does.
class KvCache {
public:
    explicit KvCache(int64_t capacity) : capacity_(capacity) {}

    /// Tokens that all layers have seen.
    int64_t length() const { return length_; }
    void advance(int64_t tokens) { length_ += tokens; }

    /// How many earlier tokens a layer with this window (0 for none) still attends to.
    static int64_t visible(int64_t length, int64_t window) {
        return window > 0 ? std::min(length, window - 1) : length;
    }

    /// Stores the step's keys and values, and returns them after the visible earlier ones.
    KeysAndValues extend(const Module& layer, const KeysAndValues& fresh, int64_t window);

    /// The same for a layer of an exported graph, which numbers the tensors that it keeps.
    at::Tensor extend(const Module& layer, size_t number, const at::Tensor& fresh);
    /// For attention to an encoder, whose keys and values are made once.
    void keep(const Module& layer, at::Tensor KeysAndValues::* which, const at::Tensor& fresh);
    KeysAndValues kept(const Module& layer, c10::Device device);

    /// What is allocated for that module itself.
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
