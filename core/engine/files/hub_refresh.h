#pragma once

#include "core/base/progress.h"
#include "core/checkpoint/model_reference.h"

namespace layerlane {

/// Points the cache at the newest commit of each branch that opening the model reads: its own, its adapter's,
/// and that of a base which the adapter names. Throws InputError if none is from the Hub.
void refreshFromHub(const ModelReference& model, const Progress& progress = {});

}  // namespace layerlane
