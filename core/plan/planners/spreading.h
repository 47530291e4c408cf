#pragma once

#include "core/plan/planners/plan_request.h"

namespace layerlane {

/// placeFastestWithSpeedups() for a machine of several computers. It tries a few ways to deal the blocks out,
/// and plans each computer's share by itself. Other computers are used only if that is clearly faster, or if
/// blocks are pinned to them.
Layout spreadFastest(const Layout& earlier, const Machine& machine, const PlanRequest& request);

}  // namespace layerlane
