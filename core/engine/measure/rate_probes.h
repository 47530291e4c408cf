#pragma once

#include <cstdint>
#include <vector>

#include "core/base/precision.h"
#include "core/base/units.h"
#include "core/checkpoint/tensor_index.h"
#include "core/plan/machine/machine.h"

// Each takes two or three seconds, and times the code that runs use.
namespace layerlane {

/// The most that a probe allocates. It is well beyond a processor's caches.
constexpr int64_t probeBytes = 384 * mebibyte;
/// A checkpoint must be so large for its disk to be measured.
constexpr int64_t smallestProbedCheckpoint = 32 * mebibyte;

/// Of the CPU or a GPU.
Rates measureDevice(Lane lane);

/// How many bytes of weights a second a GPU gets through, as it multiplies one token by one matrix after
/// another. `shapes` are their outputs and inputs, and they are stored in `precision`.
double productBytesPerSecond(Lane gpu, Precision precision,
                             const std::vector<std::pair<int64_t, int64_t>>& shapes);
/// Of the disk that holds these tensors. Without room for `probeBytes`, its contention is the typical one.
Rates measureDisk(const std::vector<TensorLocation>& tensors, bool hasRoomToCompute);

}  // namespace layerlane
