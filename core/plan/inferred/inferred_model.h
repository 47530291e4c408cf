#pragma once

#include <string>

#include "core/checkpoint/formats/checkpoint.h"
#include "core/plan/model/model_summary.h"

namespace layerlane {

/// Any checkpoint as a model that can be inspected, planned and exported. Weights have the sizes that they
/// are stored in; `config`, which may be null, adds the cache and the activations where it tells them.
/// `dtype` is the one chosen to compute in, if any. Why it cannot run is for the caller to add.
ModelSummary inferModel(const Checkpoint& checkpoint, const Json& config, const std::string& dtype = "");

}  // namespace layerlane
