#include "core/engine/decode/speculation.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/statistics.h"

namespace layerlane {
namespace {

constexpr int64_t mostSuggestions = 3;

/// Chooses from a draft's logits as the run will from the model's: by the same rules, and with the same
/// random numbers, which makes the two agree more often.
class Rehearsal {
public:
    Rehearsal(Continuation row, const std::optional<Sampler>& sampler, int64_t vocabulary)
        : row_(std::move(row)), sampler_(sampler), vocabulary_(vocabulary) {}

    bool hasEnded() const { return row_.stopReason().has_value(); }

    std::vector<Guesser::Suggestion> suggest(const at::Tensor& logits) {
        if (!logits.defined()) return {};
        // The draft's table may be padded to another length than the model's.
        const at::Tensor wide = at::full({vocabulary_}, -std::numeric_limits<float>::infinity());
        const int64_t shared = std::min(vocabulary_, logits.size(0));
        wide.narrow(0, 0, shared).copy_(logits.narrow(0, 0, shared));
        const std::span scores(wide.mutable_data_ptr<float>(), static_cast<size_t>(vocabulary_));
        row_.constrain(scores);

        const at::Tensor chances = wide.softmax(0);
        const auto* const chanceOf = chances.const_data_ptr<float>();
        std::vector<Guesser::Suggestion> best;
        for (int64_t token = 0; token < shared; ++token) {
            if (std::ssize(best) == mostSuggestions && !(chanceOf[token] > best.back().confidence)) continue;
            const auto lesser = std::ranges::find_if(
                best, [&](const auto& other) { return other.confidence < chanceOf[token]; });
            best.insert(lesser, {token, chanceOf[token]});
            if (std::ssize(best) > mostSuggestions) best.pop_back();
        }
        if (sampler_) {
            const int64_t drawn = sampler_->draw(scores);
            std::erase_if(best, [&](const auto& other) { return other.token == drawn; });
            best.insert(best.begin(), {drawn, chanceOf[drawn]});
        }
        row_.append(best.front().token);
        return best;
    }

private:
    Continuation row_;
    std::optional<Sampler> sampler_;
    int64_t vocabulary_;
};

}  // namespace

Speculation::Speculation(Session& session, const SessionPlan& plan)
    : session_(session), plan_(plan), reader_(session) {
    if (plan.guesser) plan.guesser->startText();
}

std::function<void(const at::Tensor&)> Speculation::hiddenListenerFor(std::span<const int64_t> text) {
    if (!plan_.guesser || plan_.guesser->source() != DraftSource::Draft || !reader_.wantsHidden()) return {};
    return [this, text, position = session_.length()](const at::Tensor& hidden) mutable {
        reader_.noteHidden(std::exchange(position, position + hidden.size(1)), hidden, text);
    };
}

at::Tensor Speculation::step(const Continuation& row, const std::optional<Sampler>& sampler,
                             int64_t deepest) {
    const std::span<const int64_t> text = row.tokens();
    const std::optional<int> foreseen = tree_ ? tree_->childOf(node_, text.back()) : std::nullopt;
    wasForeseen_ = foreseen.has_value();
    if (foreseen) {
        session_.keep(node_ = *foreseen);
        ++report_.accepted;
        return logitsOfNode(text);
    }
    tree_.reset();
    logits_.reset();
    hidden_.reset();
    node_ = 0;

    const std::shared_ptr<Guesser> guesser = plan_.guesser;
    const TokenTree tree = guesser ? guess(*guesser, row, sampler, deepest) : TokenTree(text.back());
    std::function<void(const at::Tensor&)> keepHidden;
    if (hiddenListenerFor(text)) keepHidden = [this](const at::Tensor& hidden) { hidden_ = hidden; };
    const double seconds = secondsOf([&] {
        logits_ = tree.size() > 1 ? session_.check(tree, keepHidden)
                                  : session_.feed({.ids = at::tensor(tree.tokens(), at::kLong).unsqueeze(0),
                                                   .hidden = keepHidden});
    });
    tree_ = tree;
    report_.guessed += tree.size() - 1;
    if (guesser) guesser->notePass(seconds);
    return logitsOfNode(text);
}

TokenTree Speculation::guess(Guesser& guesser, const Continuation& row, const std::optional<Sampler>& sampler,
                             int64_t deepest) {
    report_.source = guesser.source();
    std::optional<Rehearsal> rehearsal;
    const Guesser::DraftStep draft = [&](int64_t token) -> std::vector<Guesser::Suggestion> {
        if (rehearsal && rehearsal->hasEnded()) return {};
        ++report_.draftSteps;
        if (rehearsal) return rehearsal->suggest(reader_.next(token));
        return rehearsal.emplace(row, sampler, session_.model().traits().vocabulary)
            .suggest(reader_.begin(guesser.source(), row.tokens()));
    };
    return guesser.guess(row.tokens(), std::min(deepest, session_.roomForGuesses()),
                         guesser.source() > DraftSource::Text ? draft : nullptr);
}

at::Tensor Speculation::logitsOfNode(std::span<const int64_t> text) {
    if (hidden_.defined()) reader_.noteHidden(std::ssize(text) - 1, hidden_.narrow(1, node_, 1), text);
    // A copy, so that whoever keeps it does not keep those of the whole pass.
    return logits_.size(1) > 1 ? logits_.narrow(1, node_, 1).clone() : std::move(logits_);
}

}  // namespace layerlane
