#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/plan/cost/fit.h"
#include "core/plan/cost/prediction.h"
#include "core/plan/planners/fused_plan.h"
#include "core/plan/planners/planner.h"
#include "core/report/view/speed.h"

namespace layerlane {

/// A plan on a machine for a workload, judged. The outline must outlive it.
struct Situation {
    /// Throws InputError, naming `source`, if the plan does not suit the outline. `fusing` is null unless
    /// the model is to run fused.
    Situation(const Outline& outline, Plan judgedPlan, Machine judgedOn, Workload judgedFor,
              std::shared_ptr<const FusedOutline> fusing = nullptr, const std::string& source = "The plan");

    Plan plan;
    Machine machine;
    Workload workload;
    Layout layout;
    std::shared_ptr<const FusedOutline> fusedOutline;
    /// What a fused run makes of the plan.
    std::optional<FusedPlan> fused;
    /// Of the modules as they run, fused or not.
    Fit fit;
    Prediction prediction;

    const Outline& outline() const { return layout.outline(); }
    /// The layout that `fit` is of.
    const Layout& layoutInMemory() const { return fused ? fused->layout : layout; }
    Situation with(Plan other) const {
        return {outline(), std::move(other), machine, workload, fusedOutline};
    }
    /// What the planner makes of it, around what is pinned.
    Plan replanned(Strategy strategy = Strategy::Fastest, bool forAccelerate = false) const;
    double secondsPerToken() const { return prediction.secondsPerToken(); }
};

/// The fastest plan for a conversation that fills the workload's context, of which the model writes half.
/// `earlier` is as in PlanRequest.
Plan planForTalking(const Outline& outline, const Machine& machine, Workload workload, const Plan& earlier);

/// "1.4× slower", "12% faster", "about as fast".
std::string describeSpeedChange(double secondsBefore, double secondsAfter);

}  // namespace layerlane
