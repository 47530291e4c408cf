#pragma once

#include <map>
#include <string>

#include "core/dispatch/saving/tensor_saver.h"
#include "core/nn/module.h"

namespace layerlane {

/// Prepares to merge the adapter of `model` while saving. Returns, by tensor name, the change that adds each
/// LoRA update into its layer's weight or bias, and removes the factors from `tensors`. No factor is read
/// until its change is used. Throws InputError if a layer is quantised, or lacks a bias that the update
/// needs.
std::map<std::string, TensorSaver::Change> takeUpdatesToMerge(Module& model, TensorIndex& tensors);

}  // namespace layerlane
