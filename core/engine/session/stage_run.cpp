#include "core/engine/session/stage_run.h"

#include <utility>

#include "core/base/log.h"
#include "core/device/out_of_memory.h"

namespace layerlane {
namespace {

/// Holds streamed weights for as long as it exists, if it is given a dispatcher.
class HeldWeights {
public:
    explicit HeldWeights(Dispatcher* dispatcher) : dispatcher_(dispatcher) {
        if (dispatcher_ != nullptr) dispatcher_->setHolding(true);
    }
    ~HeldWeights() {
        try {
            if (dispatcher_ != nullptr) dispatcher_->setHolding(false);
        } catch (const std::exception& error) {
            // A device in this state fails its next operation too, which can be reported properly.
            warn(messageOf(error));
        }
    }
    HeldWeights(const HeldWeights&) = delete;
    HeldWeights& operator=(const HeldWeights&) = delete;

private:
    Dispatcher* dispatcher_;
};

}  // namespace

Arguments argumentsFor(const Chunk& chunk, LayerStates& states, BlockRun* part) {
    Arguments arguments{{chunk.ids},
                        {{{keyword::attentionMask, chunk.padding},
                          {keyword::positions, chunk.positions},
                          {keyword::cache, Value::of(&states)},
                          {keyword::logitsToKeep,
                           chunk.pass.logits == Pass::Logits::All ? Value() : Value::of(int64_t{1})}}}};
    if (part != nullptr) arguments.keywords.set(keyword::blockRun, Value::of(part));
    return arguments;
}

StageRun::StageRun(const PromptRoute& route, size_t firstBlock, size_t endBlock, size_t chunks,
                   Dispatcher* dispatcher, Call call)
    : legs_((chunks > 1 ? route : PromptRoute()).legsBetween(firstBlock, endBlock)),
      dispatcher_(dispatcher),
      call_(std::move(call)),
      waiting_(chunks) {}

void StageRun::take(at::Tensor hidden) {
    waiting_.at(taken_) = std::move(hidden);
    advance(taken_++, legs_.front());
    for (size_t leg = 1; isOver() && leg < legs_.size(); ++leg) {
        const HeldWeights held(legs_[leg].holdsWeights ? dispatcher_ : nullptr);
        for (size_t chunk = 0; chunk < waiting_.size(); ++chunk) advance(chunk, legs_[leg]);
    }
}

void StageRun::advance(size_t chunk, const PromptRoute::Leg& leg) {
    BlockRun part{leg.firstBlock, leg.endBlock, std::exchange(waiting_[chunk], {}), BlockRun::Gives::Hidden,
                  leg.part};
    waiting_[chunk] = call_(chunk, std::move(part), &leg == &legs_.back());
}

}  // namespace layerlane
