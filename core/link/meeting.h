#pragma once

#include <functional>

#include "core/link/processes.h"

namespace layerlane {

/// Waits until all the processes have called this, and gives their barrier, which also tells whether all of
/// them passed true. Both throw Error.
std::function<bool(bool)> meet(const Processes::Options& options);

}  // namespace layerlane
