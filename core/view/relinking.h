#pragma once

#include <string>

#include "core/plan/outline.h"
#include "core/plan/project.h"

namespace layerlane {

/// Makes a project's plans suit a model that may have changed: placements of modules that are gone are
/// dropped, and modules without one go to the CPU. Says what it did, which is nothing if they suit it
/// already.
std::string adaptPlans(Project& project, const Outline& outline);

}  // namespace layerlane
