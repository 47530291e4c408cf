#pragma once

#include <string>

#include "core/plan/model/outline.h"
#include "core/plan/project/project.h"

namespace layerlane {

/// Makes a project's plans suit a model that may have changed: placements of modules that are gone are
/// dropped, and modules without one go to the CPU. Says what it did, which is nothing if they suit it
/// already.
std::string adaptPlans(Project& project, const Outline& outline);

/// The model once the user has pointed to `found` in its stead. If that is a folder with an adapter and no
/// model, and the model has a chosen adapter, it is the adapter that has moved.
ModelReference relinked(ModelReference model, const ModelReference& found);

}  // namespace layerlane
