// Public header.
#pragma once

#include "core/base/progress.h"
#include "core/checkpoint/folder/save_options.h"
#include "core/nn/module.h"

namespace layerlane {

/// Saves a model's weights from whatever lanes they are on, one at a time and without moving any. A weight
/// that its lane keeps in fewer bits is saved as it was before. If it fails or is stopped, the folder is as
/// it was.
SavedModel saveWeights(Module& model, const SaveOptions& options, const Progress& progress = {});

}  // namespace layerlane
