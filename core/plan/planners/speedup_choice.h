#pragma once

#include "core/plan/planners/plan_request.h"

namespace layerlane {

/// `layout` with that packing and those stand-ins throughout.
Layout withSpeedups(const Layout& layout, Packing packing, bool hasStandIns);

/// placeFastest(), with the packing and the stand-ins that the request allows and the prediction favours.
/// Both change how much fits on a lane, so each is tried with a plan of its own.
Layout placeFastestWithSpeedups(const Layout& earlier, const Machine& machine, const PlanRequest& request);

}  // namespace layerlane
