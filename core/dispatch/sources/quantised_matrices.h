#pragma once

#include <string>

#include "core/checkpoint/quantisation/quantisation_config.h"
#include "core/checkpoint/tensor_index.h"
#include "core/nn/module.h"

namespace layerlane {

/// Returns `tensors` with one entry for each Linear of `model` that they hold quantised, in place of its
/// planes. A name matches with or without `basePrefix`. Throws as gatherPlanes() does, and NotBuiltIn if
/// another kind of layer is quantised.
TensorIndex withMatricesGathered(TensorIndex tensors, Module& model, const QuantisationConfig& config,
                                 const std::string& basePrefix = "");

}  // namespace layerlane
