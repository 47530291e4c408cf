#pragma once

#include <functional>
#include <vector>

#include "core/dispatch/dispatcher.h"
#include "core/engine/hosts/orders.h"
#include "core/models/parts/chain.h"
#include "core/models/parts/layer_state.h"

// What it takes to run some of a decoder's blocks, whichever computer they are on.
namespace layerlane {

/// The arguments with which a decoder reads `chunk`. `part` may be null.
Arguments argumentsFor(const Chunk& chunk, LayerStates& states, BlockRun* part);

/// Tells a dispatcher, if there is one, what the model is called for while this exists.
class UseOfWeights {
public:
    UseOfWeights(Dispatcher* dispatcher, WeightUse use) : dispatcher_(dispatcher) {
        if (dispatcher_ != nullptr) dispatcher_->setUse(use);
    }
    ~UseOfWeights() {
        if (dispatcher_ != nullptr) dispatcher_->setUse(WeightUse::Tokens);
    }
    UseOfWeights(const UseOfWeights&) = delete;
    UseOfWeights& operator=(const UseOfWeights&) = delete;

private:
    Dispatcher* dispatcher_;
};

/// Takes a feed's chunks through some blocks in a row, leg by leg. Each goes through the first leg as it
/// comes, and the other legs follow once all have.
class StageRun {
public:
    /// Calls the model for a chunk in one leg. What it returns goes to the next leg, unless that was the
    /// last.
    using Call = std::function<at::Tensor(size_t chunk, BlockRun part, bool isLastLeg)>;

    /// A single chunk has no use for the route, and goes through all the blocks at once.
    StageRun(const PromptRoute& route, size_t firstBlock, size_t endBlock, size_t chunks,
             Dispatcher* dispatcher, Call call);

    /// `hidden` is that of the next chunk, or undefined if its tokens are yet to be embedded.
    void take(at::Tensor hidden);
    bool isOver() const { return taken_ == waiting_.size(); }

private:
    void advance(size_t chunk, const PromptRoute::Leg& leg);

    std::vector<PromptRoute::Leg> legs_;
    Dispatcher* dispatcher_;
    Call call_;
    std::vector<at::Tensor> waiting_;
    size_t taken_ = 0;
};

}  // namespace layerlane
