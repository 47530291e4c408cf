#pragma once

#include <memory>
#include <string>

#include "core/engine/open/open_model.h"
#include "core/plan/cost/fit.h"

namespace layerlane {

/// A plan as a fused model takes it. Plans are made for the original modules, and fused ones need a little
/// more memory.
struct FusedPlan {
    /// Parts that fusing joins go to the slowest of their lanes. If the plan then fits only unfused, matrices
    /// that are not pinned move to slower lanes until it fits. They compute where they did.
    static FusedPlan of(const Fusion& fusion, const Outline& original, const Plan& given,
                        const Machine& machine, const RunShape& shape);

    /// In the original modules' names.
    Plan plan;
    /// Of the fused model.
    Fit fit;
    /// A sentence on what was changed, or on fusing being what does not fit; otherwise empty.
    std::string remark;
};

/// Tells what fusing would make of a model that is not fused, and may lack its weights.
class FusedTwin {
public:
    /// Throws InputError if it cannot be fused.
    explicit FusedTwin(const OpenModel& model);

    const Fusion& fusion() const { return fusion_; }

private:
    std::unique_ptr<Model> model_;
    Fusion fusion_;
};

/// Of the fused modules, for a plan that keeps the joints whole.
Layout fusedLayout(const Fusion& fusion, const Plan& whole);

/// The memory of a plan that keeps the joints whole, for the model fused or not as it is now.
Fit fitOf(const OpenModel& model, const Plan& plan, const Machine& machine, const RunShape& shape);

}  // namespace layerlane
