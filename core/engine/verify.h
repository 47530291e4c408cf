#pragma once

#include "core/engine/open_model.h"
#include "core/engine/run_inputs.h"
#include "core/profile/verdict.h"

namespace layerlane {

/// Runs the placed model beside a reference that computes on the CPU and reads each module from the
/// checkpoint as it is called. Both are fed the reference's tokens, so a near tie cannot send them different
/// ways.
Verdict verifyPlan(OpenModel& model, const RunInputs& inputs, const Progress& progress = {});

}  // namespace layerlane
