#pragma once

#include <functional>
#include <memory>

#include "core/models/exported/program.h"
#include "core/models/model.h"

namespace layerlane {

/// The modules of a program that can run, built empty but for the small constants, which `read` gives.
///
/// A decoder is called as a built-in one is. Any other takes its tensors in order or as keywords, and gives a
/// map of its outputs. Turns off cuDNN's TF32, for the whole process.
std::unique_ptr<Model> buildExportedModel(std::shared_ptr<const Program> program,
                                          const std::function<at::Tensor(const TensorLocation&)>& read);

}  // namespace layerlane
