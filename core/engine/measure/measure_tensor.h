#pragma once

#include "core/engine/open/open_model.h"
#include "core/report/profile/tensor_statistics.h"

namespace layerlane {

/// Reads the tensor from the checkpoint a slice at a time, twice: for its range, and then for its histogram.
TensorStatistics measureTensor(const OpenModel& model, const std::string& name,
                               const Progress& progress = {});

}  // namespace layerlane
