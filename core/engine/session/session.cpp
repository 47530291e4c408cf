#include "core/engine/session/session.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <utility>

#include "core/base/log.h"
#include "core/device/devices.h"
#include "core/device/out_of_memory.h"
#include "core/kernels/single_steps.h"

namespace layerlane {
namespace {

/// Recurrent states keep a copy from so many tokens before a prompt's end. The next turn of a conversation
/// parts from this one there if its template rewrites how the answer began, as reasoning models' do.
constexpr int64_t markedBeforeEnd = 16;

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

}  // namespace

/// The passes of one feed.
class Session::Reading {
public:
    Reading(Session& session, const Input& input, const Pass& whole)
        : session_(session), input_(input), whole_(whole) {
        if (input.padding.defined() && input.skipsPadding)
            positions_ = input.padding.cumsum(1).sub_(1).clamp_min_(0).slice(1, whole.past).clone();
    }

    at::Tensor run() {
        if (whole_.isPrompt())
            session_.states_.setMark(std::max(whole_.past, whole_.end() - markedBeforeEnd));
        const UseOfWeights use(session_.dispatcher(),
                               whole_.isPrompt() ? WeightUse::Prompt : WeightUse::Tokens);
        report(0);
        if (!session_.model_.traits().takesChunks() || whole_.tokens <= session_.chunkTokens_) {
            logits_ = call(whole_, nullptr);
            session_.length_ = whole_.end();
            session_.awaitsMove_ = false;
            report(whole_.tokens);
            return logits_;
        }
        const std::vector<Pass> chunks = whole_.inChunks(session_.chunkTokens_);
        if (session_.plan_ != nullptr && !session_.plan_->route.legs.empty()) {
            goLegByLeg(chunks, session_.plan_->route.legs);
            return logits_;
        }
        for (const Pass& chunk : chunks) {
            finish(chunk, {});
            report(chunk.end() - whole_.past);
        }
        return logits_;
    }

    /// For a pass that the states have begun already.
    at::Tensor runGuesses() const { return callModel(whole_, nullptr); }

private:
    void goLegByLeg(const std::vector<Pass>& chunks, const std::vector<PromptRoute::Leg>& legs) {
        const auto allHalves = static_cast<int64_t>(2 * legs.back().endBlock);
        int64_t halvesDone = 0;
        std::vector<at::Tensor> waiting(chunks.size());
        for (const PromptRoute::Leg& leg : legs) {
            const auto halves =
                static_cast<int64_t>(leg.part == BlockPart::Whole ? 2 * (leg.endBlock - leg.firstBlock) : 1);
            const HeldWeights held(leg.holdsWeights ? session_.plan_->dispatcher : nullptr);
            for (size_t index = 0; index < chunks.size(); ++index) {
                BlockRun part{leg.firstBlock, leg.endBlock, std::move(waiting[index]),
                              BlockRun::Gives::Hidden, leg.part};
                if (&leg == &legs.back()) {
                    finish(chunks[index], std::move(part));
                } else {
                    waiting[index] = call(chunks[index], &part);
                }
                // A token that has been through some of the blocks counts as that share of one.
                const int64_t done =
                    (halvesDone * whole_.tokens + halves * (chunks[index].end() - whole_.past)) / allHalves;
                report(std::min(done, whole_.tokens - 1));
            }
            halvesDone += halves;
        }
        report(whole_.tokens);
    }

    /// Takes a chunk through the last of the blocks.
    void finish(const Pass& chunk, BlockRun part) {
        using enum BlockRun::Gives;
        const bool wantsAll = whole_.logits == Pass::Logits::All;
        part.gives = wantsAll                                               ? Hidden
                     : chunk.logits == Pass::Logits::None && !input_.hidden ? Nothing
                                                                            : Logits;
        const at::Tensor output = call(chunk, &part);
        session_.length_ = chunk.end();
        session_.awaitsMove_ = false;
        if (chunk.logits == Pass::Logits::Last) logits_ = output;
        if (!wantsAll) return;
        // The head then takes every position at once, so that its logits need no second copy.
        finished_.push_back(output);
        if (chunk.end() < whole_.end()) return;
        BlockRun head{0, 0, at::cat(std::exchange(finished_, {}), 1)};
        logits_ = call(whole_, &head);
    }

    at::Tensor call(const Pass& pass, BlockRun* part) const {
        session_.states_.begin(pass, whole_.end());
        return callModel(pass, part);
    }

    at::Tensor callModel(const Pass& pass, BlockRun* part) const {
        const auto ownPart = [&](const at::Tensor& tensor) {
            if (!tensor.defined() || pass.tokens == whole_.tokens) return tensor;
            return tensor.narrow(1, pass.past - whole_.past, pass.tokens).contiguous();
        };
        Arguments arguments{
            {ownPart(input_.ids)},
            {{{keyword::attentionMask,
               input_.padding.defined() ? input_.padding.narrow(1, 0, pass.end()) : at::Tensor()},
              {keyword::positions, ownPart(positions_)},
              {keyword::cache, Value::of(&session_.states_)},
              {keyword::logitsToKeep, pass.logits == Pass::Logits::All ? Value() : Value::of(int64_t{1})}}}};
        if (part != nullptr) arguments.keywords.set(keyword::blockRun, Value::of(part));
        if (input_.source.defined()) arguments.keywords.set(keyword::source, input_.source);
        if (input_.sourcePadding.defined()) arguments.keywords.set(keyword::sourceMask, input_.sourcePadding);
        if (input_.earlierHidden.defined())
            arguments.keywords.set(keyword::earlierHidden, ownPart(input_.earlierHidden));
        at::Tensor hidden;
        if (input_.hidden) arguments.keywords.set(keyword::lastHidden, Value::of(&hidden));
        at::Tensor output = session_.model_.call(std::move(arguments)).tensor();
        if (hidden.defined()) input_.hidden(moveTensor(hidden, at::kCPU));
        return output;
    }

    void report(int64_t done) const {
        if (input_.progress) input_.progress(done, whole_.tokens);
    }

    Session& session_;
    const Input& input_;
    Pass whole_;
    at::Tensor positions_;
    /// The chunks that have been through every block, if all their logits are wanted.
    std::vector<at::Tensor> finished_;
    at::Tensor logits_;
};

Session::Session(Model& model, int64_t capacity, int64_t chunkTokens, const SessionPlan* plan)
    : model_(model),
      chunkTokens_(chunkTokens),
      plan_(plan),
      states_(capacity, chunkTokens, plan != nullptr ? &plan->caches : nullptr) {}

at::Tensor Session::feed(const Input& input) {
    forgetGuesses();
    const at::Tensor ids = input.ids.contiguous();
    const int64_t count = ids.size(1);
    const int64_t end = length_ + count;
    tokens_.resize(static_cast<size_t>(ids.size(0)));
    const auto* fresh = ids.const_data_ptr<int64_t>();
    for (std::vector<int64_t>& tokens : tokens_) {
        tokens.resize(static_cast<size_t>(length_));
        tokens.insert(tokens.end(), fresh, fresh + count);
        fresh += count;
    }
    const Pass::Logits logits = input.allLogits ? Pass::Logits::All : Pass::Logits::Last;
    const int64_t restartsAfter = model_.traits().restartsAfter;
    if (length_ == 0 || length_ > restartsAfter || end <= restartsAfter)
        return Reading(
                   *this, input,
                   {count > 1 || length_ == 0 ? Phase::Prompt : Phase::Generation, count, length_, logits})
            .run();

    // The rotary frequencies change here, so every token is read again.
    Input everything = input;
    everything.ids = at::empty({ids.size(0), end}, at::kLong);
    for (int64_t row = 0; row < ids.size(0); ++row)
        std::ranges::copy(tokens_[row], everything.ids[row].mutable_data_ptr<int64_t>());
    length_ = 0;
    const at::Tensor all = Reading(*this, everything, {Phase::Prompt, end, 0, logits}).run();
    return input.allLogits ? all.slice(1, -count) : all;
}

int64_t Session::roomForGuesses() const {
    const ModelTraits& traits = model_.traits();
    // A sliding window's ring has room for one chunk beside the window.
    int64_t end = std::min(capacity(), length_ + chunkTokens_);
    // All tokens of a pass share their rotary frequencies.
    if (traits.stretchesAfter > 0) end = std::min(end, traits.stretchesAfter);
    if (length_ <= traits.restartsAfter) end = std::min(end, traits.restartsAfter);
    return std::max<int64_t>(end - length_ - 1, 0);
}

at::Tensor Session::peek(const Input& input) {
    if (peeked_ == 0) forgetGuesses();
    const Pass pass{Phase::Generation, 1, length_ + peeked_++};
    states_.beginGuessing();
    states_.begin(pass, pass.end());
    const UseOfWeights use(dispatcher(), WeightUse::Guesses);
    return Reading(*this, input, pass).runGuesses();
}

at::Tensor Session::check(const TokenTree& tree, const std::function<void(const at::Tensor&)>& hidden) {
    if (std::exchange(peeked_, 0) == 0) forgetGuesses();
    states_.beginCheck(tree, length_);
    const Input input{.ids = at::tensor(tree.tokens(), at::kLong).unsqueeze(0), .hidden = hidden};
    const SingleSteps singleSteps;
    at::Tensor logits = Reading(*this, input, states_.pass()).runGuesses();
    awaitsMove_ = false;
    keep(0);
    return logits;
}

void Session::keep(int node) {
    keptNode_ = node;
    tokens_.front().resize(static_cast<size_t>(length_++));
    tokens_.front().push_back(states_.tree()->tokens().at(node));
}

void Session::forgetGuesses() {
    peeked_ = 0;
    try {
        states_.keepGuesses(std::exchange(keptNode_, TokenTree::noNode));
    } catch (...) {
        // Some layers may have kept the guesses, and others not.
        length_ = 0;
        throw;
    }
}

Session& Session::draft() {
    if (draft_) return *draft_;
    Model& smaller = *model_.draft();
    draft_ = std::make_unique<Session>(smaller, std::min(capacity(), smaller.traits().positionLimit),
                                       chunkTokens_, plan_);
    // Of the plan, only the places of its caches concern it.
    draft_->plan_ = nullptr;
    states_.countAlso(draft_->states_);
    return *draft_;
}

void Session::noteNewPlan(bool changesNumbers) {
    awaitsMove_ = true;
    isOutdated_ = isOutdated_ || changesNumbers;
}

int64_t Session::rewindFor(std::span<const int64_t> prompt) {
    forgetGuesses();
    const ModelTraits& traits = model_.traits();
    if (std::exchange(isOutdated_, false) || tokens_.size() != 1 || prompt.empty() || !traits.takesChunks())
        return length_ = 0;
    const std::span<const int64_t> read = std::span(tokens_.front()).first(static_cast<size_t>(length_));
    const int64_t common = std::ranges::mismatch(read, prompt.first(prompt.size() - 1)).in1 - read.begin();
    // A feed that was cut short has turned its keys for the length that it was to reach.
    const int64_t before = std::ssize(tokens_.front());
    const int64_t after = std::ssize(prompt);
    const bool turnsAlike = (before > traits.restartsAfter) == (after > traits.restartsAfter) &&
                            (traits.stretchesAfter == 0 || std::max(before, after) <= traits.stretchesAfter);
    for (const int64_t kept : {common, states_.mark()}) {
        if (turnsAlike && kept <= common && states_.canRewindTo(kept)) return length_ = kept;
    }
    return length_ = 0;
}

}  // namespace layerlane
