#pragma once

#include <string>

#include "core/plan/cost/fit.h"
#include "core/plan/fused_outline.h"

namespace layerlane {

/// A plan as a fused model takes it. Plans are made for the original modules, and fused ones need a little
/// more memory.
struct FusedPlan {
    /// Parts that fusing joins go to the slowest of their lanes. If the plan then fits only unfused, matrices
    /// that are not pinned move to slower lanes until it fits. They compute where they did. `fused` must
    /// outlive the result.
    static FusedPlan of(const FusedOutline& fused, const Outline& original, const Plan& given,
                        const Machine& machine, const RunShape& shape);
    /// The same for a plan that is going to be used, so that the user is warned of the remark.
    static FusedPlan adopt(const FusedOutline& fused, const Outline& original, const Plan& given,
                           const Machine& machine, const RunShape& shape);

    /// In the original modules' names.
    Plan plan;
    /// Both are of the fused modules.
    Layout layout;
    Fit fit;
    /// A sentence on what was changed, or on fusing being what does not fit; otherwise empty.
    std::string remark;
};

}  // namespace layerlane
