#pragma once

#include <optional>
#include <string_view>

#include "core/plan/planners/plan_request.h"

namespace layerlane {

std::optional<Strategy> parseStrategy(std::string_view name);

/// If nothing fits, the fastest strategy gives the plan that is the least short of memory.
Plan makePlan(const Outline& outline, const Machine& machine, const PlanRequest& request);

}  // namespace layerlane
