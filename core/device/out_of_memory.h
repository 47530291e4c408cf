#pragma once

#include <c10/util/Exception.h>

#include <cstdint>
#include <exception>
#include <string>

#include "core/base/error.h"
#include "core/plan/lane.h"

namespace layerlane {

/// Throws LibTorch's out-of-memory error, worded as its CUDA allocator words it.
[[noreturn]] void refuseAllocation(Lane lane, int64_t bytes, int64_t capacity, int64_t free);

/// Says which lane ran out in which module, and by how much.
OutOfMemory explainOutOfMemory(const c10::OutOfMemoryError& error, const std::string& modulePath);

/// The message, without the C++ backtrace that LibTorch's errors carry.
std::string messageOf(const std::exception& error);

}  // namespace layerlane
