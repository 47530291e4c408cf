#pragma once

#include <optional>
#include <string_view>

#include "core/plan/planners/plan_request.h"

namespace layerlane {

std::optional<Strategy> parseStrategy(std::string_view name);

/// Places the model on the machine's lanes. The same request always gives the same plan. The result may not
/// fit, so check it with Fit: if nothing fits, Fastest returns the plan that exceeds the budgets least.
/// Only Fastest uses other computers than this one.
Plan makePlan(const Outline& outline, const Machine& computers, const PlanRequest& request);

}  // namespace layerlane
