#pragma once

#include <cstdint>
#include <vector>

#include "core/base/progress.h"
#include "core/checkpoint/tensor_index.h"
#include "core/plan/machine/machine.h"

namespace layerlane {

enum class Measure : uint8_t { Never, WhatIsMissing, Everything };

/// Gives this computer's lanes the rates measured for them, which are kept in the user's cache for a month. A
/// lane keeps its typical rates if it has none and may not be measured, or if `budgets` leave no room for
/// that. `tensors` tell which disk is meant, and may be empty.
void calibrate(Machine& computer, const Machine& budgets, const std::vector<TensorLocation>& tensors,
               Measure measure, const Progress& progress);

}  // namespace layerlane
