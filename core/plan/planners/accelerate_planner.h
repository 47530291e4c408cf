#pragma once

#include "core/plan/planner.h"

namespace layerlane {

/// The placement that accelerate infers with the machine's budgets for its max_memory and the blocks for its
/// no-split classes. What `earlier` pins stays put, though accelerate knows nothing of that.
Layout placeAsAccelerate(const Layout& earlier, const Machine& machine, Strategy strategy);

}  // namespace layerlane
