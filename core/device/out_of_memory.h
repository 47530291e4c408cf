#pragma once

#include <c10/util/Exception.h>

#include <cstdint>
#include <exception>
#include <string>

#include "core/base/error.h"
#include "core/plan/machine/lane.h"

namespace layerlane {

/// Throws LibTorch's out-of-memory error, worded as its CUDA allocator words it.
[[noreturn]] void refuseAllocation(Lane lane, int64_t bytes, int64_t capacity, int64_t free);

/// If `error` is a device running out of memory, throws an OutOfMemory that says in which module, and where
/// it can, on which lane and by how much.
void throwIfOutOfMemory(const c10::Error& error, const std::string& modulePath);

/// The message, without the C++ backtrace that LibTorch's errors carry.
std::string messageOf(const std::exception& error);

}  // namespace layerlane
