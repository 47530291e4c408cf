#pragma once

#include <optional>
#include <string>

#include "core/plan/cost/prediction.h"
#include "core/report/profile/run_profile.h"
#include "core/report/profile/run_result.h"

namespace layerlane {

/// What a finished run says about its plan, which counts for more than any prediction.
struct RunReview {
    /// `prediction` must come from the rates that were known before the run.
    RunReview(const RunResult& result, const RunProfile& profile, const Prediction& prediction);

    /// The mean for a token, or for the one pass of a model that does not generate. Nothing if modules were
    /// not measured.
    std::optional<ModuleTimes> times;
    int64_t diskBytes = 0;
    /// Says that the run was far from its prediction, and why if that is known. Empty if it was near.
    std::string deviation;
};

}  // namespace layerlane
