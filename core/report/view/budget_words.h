#pragma once

#include <string>

#include "core/plan/machine/machine.h"

namespace layerlane {

/// What the other computers of a machine add, as in ", and 864 GiB on 15 other computers"; empty if it has
/// none.
std::string describeOtherBudgets(const Machine& machine);

}  // namespace layerlane
