#include "core/engine/session/session.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/device/devices.h"
#include "core/engine/hosts/journey.h"
#include "core/engine/session/stage_run.h"
#include "core/kernels/single_steps.h"

namespace layerlane {
namespace {

/// Recurrent states keep a copy from so many tokens before a prompt's end. The next turn of a conversation
/// parts from this one there if its template rewrites how the answer began, as reasoning models' do.
constexpr int64_t markedBeforeEnd = 16;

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
        use_ = whole_.isPrompt() ? WeightUse::Prompt : WeightUse::Tokens;
        const UseOfWeights told(session_.dispatcher(), use_);
        report(0);
        if (!session_.model_.traits().takesChunks() || whole_.tokens <= session_.chunkTokens_) {
            goWhole();
            session_.length_ = whole_.end();
            session_.awaitsMove_ = false;
        } else if (const std::vector<Pass> chunks = whole_.inChunks(session_.chunkTokens_);
                   hosts() != nullptr || (session_.plan_ != nullptr && !session_.plan_->route.legs.empty())) {
            goStageByStage(chunks);
        } else {
            for (const Pass& chunk : chunks) {
                finish(chunk, {});
                if (chunk.end() < whole_.end()) report(chunk.end() - whole_.past);
            }
        }
        report(whole_.tokens);
        return logits_;
    }

    /// For a pass that the states have begun already.
    at::Tensor runGuesses(WeightUse use) {
        use_ = use;
        isBegun_ = true;
        const UseOfWeights told(session_.dispatcher(), use_);
        goWhole();
        return logits_;
    }

private:
    Hosts* hosts() const { return session_.plan_ != nullptr ? session_.plan_->hosts : nullptr; }

    void goWhole() {
        if (hosts() != nullptr) return goStageByStage({whole_});
        logits_ = call(whole_, nullptr);
    }

    /// This computer starts one chunk after another, and in between takes up those that have come back.
    void goStageByStage(const std::vector<Pass>& chunks) {
        const SessionPlan& plan = *session_.plan_;
        const std::vector<HostStage> stages =
            hosts() != nullptr ? plan.stages
                               : std::vector<HostStage>{{Host(), 0, plan.route.legs.back().endBlock}};
        allHalves_ = static_cast<int64_t>(2 * stages.back().endBlock);
        std::optional<Journey> journey;
        if (hosts() != nullptr) journey.emplace(*(session_.visited_ = hosts()), stages, callsFor(chunks));
        const auto callHere = [&](size_t stage, size_t chunk, BlockRun part, bool isLastLeg) {
            const size_t halves = part.part == BlockPart::Whole ? 2 * (part.end - part.first) : 1;
            at::Tensor hidden;
            if (isLastLeg && stage + 1 == stages.size()) {
                finish(chunks[chunk], std::move(part));
            } else {
                hidden = call(chunks[chunk], &part);
                if (isLastLeg && journey) journey->passOn(stage, chunk, std::exchange(hidden, {}));
            }
            reportHalves(chunks[chunk], halves);
            return hidden;
        };
        std::map<size_t, StageRun> runs;
        for (size_t stage = 0; stage < stages.size(); ++stage) {
            if (stages[stage].host.isHere())
                runs.try_emplace(stage, plan.route, stages[stage].firstBlock, stages[stage].endBlock,
                                 chunks.size(), plan.dispatcher, std::bind_front(callHere, stage));
        }
        for (StageRun& first = runs.at(0); !first.isOver() || (journey && !journey->isOver());) {
            if (!first.isOver()) first.take({});
            if (journey) takeUp(journey->arrivals(/*waits=*/first.isOver()), chunks, runs);
        }
    }

    /// `runs` are those of this computer's stages.
    void takeUp(std::vector<Journey::Arrival> arrivals, const std::vector<Pass>& chunks,
                std::map<size_t, StageRun>& runs) {
        for (Journey::Arrival& arrival : arrivals) {
            const HostStage& stage = session_.plan_->stages[arrival.stage];
            reportHalves(chunks[arrival.chunk], 2 * (stage.endBlock - stage.firstBlock));
            if (arrival.hidden.defined()) runs.at(arrival.stage + 1).take(std::move(arrival.hidden));
        }
    }

    std::vector<BlockCall> callsFor(const std::vector<Pass>& chunks) const {
        LayerStates& states = session_.states_;
        if (!isBegun_) states.begin(chunks.front(), whole_.end());
        std::vector<BlockCall> calls;
        calls.reserve(chunks.size());
        for (const Pass& chunk : chunks)
            calls.push_back({session_.number_, states.capacity(), session_.chunkTokens_, states.length(),
                             states.mark(), states.isGuessing(),
                             states.tree() != nullptr ? std::optional(*states.tree()) : std::nullopt, use_,
                             calls.size(), chunks.size(), tokensOf(chunk)});
        return calls;
    }

    /// A token that has been through some halves of the blocks counts as that share of one.
    void reportHalves(const Pass& chunk, size_t halves) {
        halvesDone_ += static_cast<int64_t>(halves) * chunk.tokens;
        if (chunk.tokens < whole_.tokens) report(std::min(halvesDone_ / allHalves_, whole_.tokens - 1));
    }

    /// Takes a chunk through the last of the blocks.
    void finish(const Pass& chunk, BlockRun part) {
        using enum BlockRun::Gives;
        if (chunk.tokens == whole_.tokens) {
            part.gives = Logits;
            logits_ = call(chunk, &part);
            return;
        }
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

    /// A pass's columns of a tensor that has the whole feed's.
    at::Tensor ownPart(const at::Tensor& tensor, const Pass& pass) const {
        if (!tensor.defined() || pass.tokens == whole_.tokens) return tensor;
        return tensor.narrow(1, pass.past - whole_.past, pass.tokens).contiguous();
    }

    Chunk tokensOf(const Pass& pass) const {
        return {pass, ownPart(input_.ids, pass),
                input_.padding.defined() ? input_.padding.narrow(1, 0, pass.end()) : at::Tensor(),
                ownPart(positions_, pass)};
    }

    at::Tensor call(const Pass& pass, BlockRun* part) const {
        if (!isBegun_) session_.states_.begin(pass, whole_.end());
        Arguments arguments = argumentsFor(tokensOf(pass), session_.states_, part);
        if (input_.source.defined()) arguments.keywords.set(keyword::source, input_.source);
        if (input_.sourcePadding.defined()) arguments.keywords.set(keyword::sourceMask, input_.sourcePadding);
        if (input_.earlierHidden.defined())
            arguments.keywords.set(keyword::earlierHidden, ownPart(input_.earlierHidden, pass));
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
    WeightUse use_ = WeightUse::Tokens;
    /// Whether the states have begun the pass already.
    bool isBegun_ = false;
    /// How many halves of blocks there are, and the sum over those of the tokens that have been through.
    int64_t allHalves_ = 1;
    int64_t halvesDone_ = 0;
    at::Tensor positions_;
    /// The chunks that have been through every block, if all their logits are wanted.
    std::vector<at::Tensor> finished_;
    at::Tensor logits_;
};

Session::Session(Model& model, int64_t capacity, int64_t chunkTokens, const SessionPlan* plan)
    : model_(model),
      chunkTokens_(chunkTokens),
      plan_(plan),
      states_(capacity, chunkTokens, plan != nullptr ? &plan->caches : nullptr) {
    static std::atomic<int64_t> sessions = 0;
    number_ = ++sessions;
}

Session::~Session() {
    if (visited_ != nullptr) visited_->tellInParting(visited_->inUse(), order::drop, number_);
}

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
    return Reading(*this, input, pass).runGuesses(WeightUse::Guesses);
}

at::Tensor Session::check(const TokenTree& tree, const std::function<void(const at::Tensor&)>& hidden) {
    if (std::exchange(peeked_, 0) == 0) forgetGuesses();
    states_.beginCheck(tree, length_);
    const Input input{.ids = at::tensor(tree.tokens(), at::kLong).unsqueeze(0), .hidden = hidden};
    const SingleSteps singleSteps;
    at::Tensor logits = Reading(*this, input, states_.pass()).runGuesses(WeightUse::Tokens);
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
    if (visited_ != nullptr && states_.isGuessing())
        visited_->tellAll({{"order", order::keep}, {"session", number_}, {"node", keptNode_}});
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

bool Session::canRewindTo(int64_t tokens) const {
    if (!states_.canRewindTo(tokens)) return false;
    if (visited_ == nullptr || tokens == 0) return true;
    return std::ranges::all_of(visited_->inUse(), [&](Host host) {
        const Message question{{{"order", order::canRewind}, {"session", number_}, {"tokens", tokens}}};
        return visited_->ask(host, question).view()["can"].flag();
    });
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
        if (turnsAlike && kept <= common && canRewindTo(kept)) return length_ = kept;
    }
    return length_ = 0;
}

}  // namespace layerlane
