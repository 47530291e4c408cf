#pragma once

#include "core/base/progress.h"
#include "core/checkpoint/model_reference.h"

namespace layerlane {

/// Points the cache at the newest commit of a Hub model's branch, and of its chosen adapter's, so that the
/// next opening uses that. Throws InputError if neither is from the Hub.
void refreshFromHub(const ModelReference& model, const Progress& progress = {});

}  // namespace layerlane
