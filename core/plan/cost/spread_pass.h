#pragma once

#include "core/plan/cost/predicted_pass.h"

namespace layerlane {

/// A pass through several computers: each one's own time, the crossings between them, and what a prompt's
/// chunks gain by following each other through. A stage's crossings count towards its first block.
PredictedPass predictSpreadPass(const Layout& layout, const Machine& machine, const StepShape& step);

/// The time in which a step's activations go to another computer and come back.
double secondsThereAndBack(const LinkRates& link, const Outline& outline, const StepShape& step);

}  // namespace layerlane
