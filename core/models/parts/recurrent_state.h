#pragma once

#include <functional>
#include <vector>

#include "core/models/parts/layer_state.h"

namespace layerlane {

/// A tensor of fixed size that sums up all the tokens so far. Nothing can be taken out of it again, so it can
/// rewind only to the copy that it keeps from LayerStates::mark(). To forget guesses, it goes back to another
/// copy from before them, and reads the right ones again.
class RecurrentState final : public LayerState {
public:
    /// Updates the state in place with `count` of the call's tokens, from `first` on. In a pass that checks
    /// guesses, it is called again after its module has returned, so it must own what it uses.
    using Advance = std::function<void(const at::Tensor& state, int64_t first, int64_t count)>;

    /// Takes the state of `owner` through the tokens of its call, in one or two parts. `shape` starts with
    /// the batch, and the state starts as zeros. If the call has no LayerStates, nothing is kept.
    static void advance(const Module& owner, const Arguments& arguments, c10::IntArrayRef shape,
                        const at::TensorOptions& options, const Advance& work);
    /// ModuleDemands::stateBytes for a state of that size in each sequence.
    static constexpr int64_t keptBytes(int64_t stateBytes) { return 2 * stateBytes; }

    RecurrentState(c10::IntArrayRef shape, const at::TensorOptions& options)
        : present_(allocate(shape, options)), copy_(allocate(shape, options)) {}

    int64_t bytes() const override { return bytesOf(present_) + bytesOf(copy_) + bytesOf(beforeGuesses_); }
    bool canRewindTo(int64_t tokens) const override {
        return tokens == 0 || tokens == presentTokens_ || tokens == copiedTokens_;
    }
    void keepGuesses(const std::vector<int>& path) override;

private:
    static constexpr int64_t unusable = -1;

    void startFrom(int64_t past, c10::Device device);
    void follow(const Pass& pass, int64_t mark, const Advance& work);
    void copyBeforeGuesses(int64_t past, c10::Device device);
    void check(const TokenTree& tree, const Advance& work);
    /// Makes the present state that after these nodes of the tree.
    void goAlong(const std::vector<int>& path);

    at::Tensor present_;
    at::Tensor copy_;
    /// How many tokens each has read. While one is being written it is unusable, in case that fails.
    int64_t presentTokens_ = unusable;
    int64_t copiedTokens_ = unusable;
    /// It is allocated for the first guess, and its count is unusable while there are none.
    at::Tensor beforeGuesses_;
    int64_t tokensBeforeGuesses_ = unusable;
    /// The work of the pass that checked them, and the nodes that the present state has read.
    Advance checked_;
    std::vector<int> path_;
};

/// `hidden`, [batch, tokens, width], with zeros for the call's padding, which then leaves a state as it is.
at::Tensor withPaddingZeroed(const at::Tensor& hidden, const Arguments& arguments);

}  // namespace layerlane
