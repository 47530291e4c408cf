#pragma once

#include <vector>

#include "core/engine/open/open_model.h"

namespace layerlane {

/// The planes of the tensors of a module and all below it, in order.
std::vector<TensorLocation> planesOf(const OpenModel& model, ModuleId root);

/// What two copies of a model must agree in for those blocks to compute alike: the checksum of the config and
/// the modules, and then that of each block.
std::vector<std::string> checksumsOf(const OpenModel& model, const std::vector<int64_t>& blocks,
                                     const Progress& progress);

}  // namespace layerlane
