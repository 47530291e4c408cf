#pragma once

#include <map>
#include <string>

#include "core/dispatch/saving/tensor_saver.h"
#include "core/nn/module.h"

namespace layerlane {

/// By tensor name, what adds each low-rank update of `model` into the weight and the bias that it goes with.
/// Takes the factors out of `tensors`, and reads each only when its turn comes. Throws InputError where a
/// checkpoint cannot hold the sum.
std::map<std::string, TensorSaver::Change> takeUpdatesToMerge(Module& model, TensorIndex& tensors);

}  // namespace layerlane
