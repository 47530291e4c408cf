// Public header.
#pragma once

#include "core/base/progress.h"
#include "core/checkpoint/folder/save_options.h"
#include "core/nn/module.h"

namespace layerlane {

/// Saves the model's weights as a checkpoint in `options.folder`, one at a time, from whatever lanes they are
/// on. The model's placement does not change. A weight with a stored precision is saved with its original
/// values, and a quantised one as its checkpoint has it.
///
/// Throws InputError for a model that is fused or has an adapter. If saving fails or is stopped, the folder
/// is left as it was.
SavedModel saveWeights(Module& model, const SaveOptions& options, const Progress& progress = {});

}  // namespace layerlane
