#pragma once

#include <cstdint>

#include "core/base/json_view.h"
#include "core/plan/cost/draft_costs.h"

namespace layerlane {

/// What came of guessing tokens in a run.
struct DraftReport {
    DraftSource source = DraftSource::None;
    /// The guesses that were checked, and those of them that were right.
    int64_t guessed = 0;
    int64_t accepted = 0;
    /// How often a draft, or the model with its stand-ins, was asked for a guess.
    int64_t draftSteps = 0;

    /// Whether any time went into it.
    bool wasTried() const { return guessed + draftSteps > 0; }
    DraftReport& operator+=(const DraftReport& other);

    Json toJson() const;
    static DraftReport fromJson(const JsonView& view);
};

}  // namespace layerlane
