#pragma once

#include "core/engine/engine.h"
#include "core/plan/quality/losses.h"

namespace layerlane {

/// Measures what each layer and each kind of matrix loses at each precision, on the workload's samples;
/// docs/quality.md has the method. `model` must be the engine's. It is unfused and placed anew, within the
/// budgets of this computer. Throws InputError unless it continues text and has matrices to reduce.
/// `loading` is told of bytes, and `progress` of steps.
Losses measureLosses(Engine& engine, OpenModel& model, const Workload& workload,
                     const MachineSettings& settings, const Progress& loading = {},
                     const Progress& progress = {});

}  // namespace layerlane
