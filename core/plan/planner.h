#pragma once

#include "core/plan/machine.h"
#include "core/plan/outline.h"
#include "core/plan/plan.h"
#include "core/plan/workload.h"

namespace layerlane {

/// Gives each lane in turn (GPUs, CPU, disk) as many of the remaining layers as its budget allows. Tied
/// layers stay together. What is left off the GPUs is streamed to the first one in use, if there is room
/// for that. If nothing fits, everything is on the disk lane and runs on the CPU.
Plan fillInOrder(const Outline& outline, const Machine& machine, const RunShape& shape);

}  // namespace layerlane
