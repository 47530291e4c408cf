#pragma once

#include <array>
#include <string>
#include <string_view>

#include "core/plan/cost/prediction.h"
#include "core/report/profile/run_result.h"

namespace layerlane {

/// What a plan makes of one way of going faster, and what came of it, in sentences.
struct SpeedupNote {
    std::string_view title;
    /// Whether the plan uses it. If not, `chosen` says why.
    bool isUsed = false;
    /// Empty if it has no bearing on this model or machine.
    std::string chosen;
    /// Empty until a run has shown it.
    std::string earned;
};

struct SpeedupNotes {
    /// `result` is that of a run of this very plan, or null.
    SpeedupNotes(const Layout& layout, const Machine& machine, const Fit& fit, const Prediction& prediction,
                 const RunResult* result);

    SpeedupNote packing{"Packing"};
    SpeedupNote drafts{"Drafts"};
    SpeedupNote expertCache{"Expert cache"};
    SpeedupNote promptsOnGpu{"Prompts"};
    SpeedupNote threads{"Threads"};

    /// A line for each that is used.
    std::string describe() const;
};

}  // namespace layerlane
