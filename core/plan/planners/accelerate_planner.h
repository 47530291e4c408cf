#pragma once

#include "core/plan/planners/plan_request.h"

namespace layerlane {

/// The placement that accelerate infers with the machine's budgets for its max_memory and the blocks for its
/// no-split classes. What `earlier` pins stays put, and is taken off its lane's budget.
Layout placeAsAccelerate(const Layout& earlier, const Machine& machine, Strategy strategy,
                         const PrecisionRules& precisions);

}  // namespace layerlane
