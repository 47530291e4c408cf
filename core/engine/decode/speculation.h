#pragma once

#include <optional>

#include "core/engine/decode/draft_reader.h"
#include "core/engine/decode/sampler.h"
#include "core/generation/continuation.h"
#include "core/report/profile/draft_report.h"

namespace layerlane {

/// Gives one sequence the logits for each next token, from passes that also check guesses at later ones.
/// Tokens are still chosen one by one from the model's own logits, so a guess changes nothing but whether
/// those are at hand.
class Speculation {
public:
    /// Both must outlive it. The plan may change between steps.
    Speculation(Session& session, const SessionPlan& plan);

    /// What the prompt's feed is to give its hidden states to; empty if nobody needs them. `text` is the
    /// whole prompt, and must last until the feed has ended.
    std::function<void(const at::Tensor&)> hiddenListenerFor(std::span<const int64_t> text);

    /// The logits after the last token of `row`, as Session::feed() gives them. `sampler` is what will choose
    /// from them, unless that is greedy. No more than `deepest` tokens are guessed.
    at::Tensor step(const Continuation& row, const std::optional<Sampler>& sampler, int64_t deepest);
    /// Whether the latest step found its logits at hand.
    bool wasForeseen() const { return wasForeseen_; }
    const DraftReport& report() const { return report_; }

private:
    TokenTree guess(Guesser& guesser, const Continuation& row, const std::optional<Sampler>& sampler,
                    int64_t deepest);
    at::Tensor logitsOfNode(std::span<const int64_t> text);

    Session& session_;
    const SessionPlan& plan_;
    DraftReader reader_;
    /// What the latest pass checked and gave, and the node that the sequence has reached.
    std::optional<TokenTree> tree_;
    at::Tensor logits_;
    at::Tensor hidden_;
    int node_ = 0;
    bool wasForeseen_ = false;
    DraftReport report_;
};

}  // namespace layerlane
