#pragma once

#include "core/engine/open/open_model.h"
#include "core/plan/cost/fit.h"
#include "core/plan/fused_outline.h"

namespace layerlane {

/// What fusing would make of a model, which may lack its weights and stays as it is. Throws InputError if it
/// cannot be fused.
FusedOutline outlineIfFused(const OpenModel& model);

/// The memory of a plan that keeps the joints whole, for the model fused or not as it is now.
Fit fitOf(const OpenModel& model, const Plan& plan, const Machine& machine, const RunShape& shape);

}  // namespace layerlane
