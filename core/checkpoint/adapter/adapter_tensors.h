#pragma once

#include <string>

#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// An adapter's tensors under the names that they have in the adapted model's tree: without what peft's
/// wrappers add, and with an embedding's factors as the weights of two modules.
TensorIndex withoutPeftsWrappers(const TensorIndex& stored);

/// Whether a tensor of such a name belongs to a factor of a low-rank update.
bool isFactorTensor(const std::string& name);

}  // namespace layerlane
