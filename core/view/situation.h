#pragma once

#include <string>

#include "core/plan/fit.h"
#include "core/plan/planner.h"
#include "core/plan/prediction.h"

namespace layerlane {

/// A plan on a machine for a workload, judged. The outline must outlive it.
struct Situation {
    /// Throws InputError, naming `source`, if the plan does not suit the outline.
    Situation(const Outline& outline, Plan judgedPlan, Machine judgedOn, Workload judgedFor,
              const std::string& source = "The plan");

    Plan plan;
    Machine machine;
    Workload workload;
    Layout layout;
    Fit fit;
    Prediction prediction;

    const Outline& outline() const { return layout.outline(); }
    Situation with(Plan other) const { return {outline(), std::move(other), machine, workload}; }
    /// What the planner makes of it, around what is pinned.
    Plan replanned(Strategy strategy = Strategy::Fastest, bool forAccelerate = false) const;
    double secondsPerToken() const { return prediction.token.seconds(); }
};

/// "1.4× slower", "12% faster", "about as fast".
std::string describeSpeedChange(double secondsBefore, double secondsAfter);

}  // namespace layerlane
