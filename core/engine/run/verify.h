#pragma once

#include "core/engine/batches/run_schedule.h"
#include "core/engine/open/open_model.h"
#include "core/plan/machine/machine.h"
#include "core/report/profile/verdict.h"

namespace layerlane {

/// Runs the placed model, and then a reference that computes on the CPU and streams each weight from the
/// checkpoint, in its own precision. The reference is fed the plan's tokens, so a near tie cannot send them
/// different ways. If the CPU's budget has no room for both, the plan is withdrawn meanwhile, and stays so.
/// Every batch is compared, and every window of a long recording, until one differs.
Verdict verifyPlan(OpenModel& model, const RunSchedule& schedule, const Machine& machine,
                   const Progress& progress = {});
/// The same for one batch.
Verdict verifyPlan(OpenModel& model, const RunInputs& inputs, const Machine& machine,
                   const Progress& progress = {});

}  // namespace layerlane
