#pragma once

#include <vector>

#include "core/kernels/attending.h"
#include "core/models/parts/layer_state.h"

namespace layerlane {

/// One layer's keys, or its values. It is allocated at its full size when it is first written, and with a
/// sliding window it is a ring.
class HeadCache final : public LayerState {
public:
    /// `window` is 0 if its layer attends to every token.
    explicit HeadCache(int64_t room, int64_t window = 0, CachePrecision precision = CachePrecision::Model)
        : room_(room), window_(window), precision_(precision) {}

    /// Cache `number` of `owner`, in the precision that the plan gives it.
    static HeadCache& of(LayerStates& states, const Module& owner, size_t number, int64_t window);
    /// Writes the pass's `fresh` to that cache, where the plan keeps it.
    static const HeadTensor& extend(LayerStates& states, const Module& owner, size_t number,
                                    const at::Tensor& fresh, int64_t window = 0);

    /// What that cache holds for the pass's tokens, for a later layer that shares it.
    static const HeadTensor& revisit(LayerStates& states, const Module& owner, size_t number);

    /// Stores `fresh`, which is [batch, heads, tokens, head size], after the first `past` tokens. Gives all
    /// that it holds, on the device of `fresh`.
    const HeadTensor& write(int64_t past, const at::Tensor& fresh);
    /// The same for a caller that goes on to store them itself.
    const HeadTensor& prepareFor(int64_t past, const at::Tensor& fresh);
    /// What it holds, on `device`. The numbers are undefined if it has never been written.
    const HeadTensor& on(c10::Device device);

    int64_t bytes() const override { return bytesOf(stored_.numbers) + bytesOf(stored_.scales); }
    bool canRewindTo(int64_t tokens) const override;
    void keepGuesses(const std::vector<int>& path) override;

private:
    /// A node of a tree that is being checked. Nodes of one depth take turns at one position.
    struct Guess {
        int64_t position = 0;
        at::Tensor rows;
        bool isInPlace = false;
    };

    void putInPlace(int node);

    int64_t room_;
    int64_t window_;
    CachePrecision precision_;
    HeadTensor stored_;
    /// The earliest position that the ring has not written over.
    int64_t oldest_ = 0;
    std::vector<Guess> guesses_;
};

}  // namespace layerlane
