#pragma once

#include <string>
#include <vector>

#include "core/plan/cost/draft_costs.h"
#include "core/plan/cost/fit.h"
#include "core/plan/cost/predicted_pass.h"
#include "core/plan/layout.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// Predicts how long a run takes under a layout, from the machine's rates. Nothing is run or read.
struct Prediction {
    /// `fit` says which speed-ups have room. If it is null, that is worked out for this run. If it is for
    /// llama.cpp, so are the GPUs' times for a token.
    Prediction(const Layout& layout, const Machine& machine, RunShape runShape, const Fit* fit = nullptr);

    RunShape shape;
    /// Whether the model generates tokens, rather than answering in one pass.
    bool generates = true;
    PredictedPass prompt;
    /// One token halfway through the generation, when the disk lane is reading ahead. For a model that does
    /// not generate, this is a copy of `prompt`.
    PredictedPass token;
    /// What guessing with stand-ins or a draft is expected to make of that. Nothing if the plan has neither,
    /// or they do not pay. What the text itself will suggest cannot be foreseen.
    std::optional<PredictedDrafts> drafts;
    /// The least reliable source among the rates that were used.
    Rates::Source basis = Rates::Source::Refined;

    /// In a prediction for llama.cpp, the cards in use for which there are no published figures.
    std::vector<std::string> unsourcedCards;

    /// Why the times are only good for ranking plans, and are not to be shown; empty if they hold.
    std::string whyUnknown;

    bool isKnown() const { return whyUnknown.empty(); }
    const PredictedPass& operator[](Phase phase) const { return phase == Phase::Prompt ? prompt : token; }
    /// With drafts, if any are expected.
    double secondsPerToken() const { return drafts ? drafts->secondsPerToken : token.seconds(); }
    /// What `token` is the time of: "token" or "pass".
    const char* unit() const { return generates ? "token" : "pass"; }
    /// The time of the whole run. The prompt's pass gives the first new token, so one pass fewer follows it.
    double totalSeconds() const;
    /// A phrase for `basis`, such as "from this machine's measured rates".
    std::string describeBasis() const;
    /// A sentence about `unsourcedCards`; empty if there are none.
    std::string describeUnsourced() const;
    /// The times and their bottlenecks, as one line of text. It must be known.
    std::string describe() const;
    Json toJson() const;
};

}  // namespace layerlane
