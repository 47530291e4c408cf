#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace layerlane {

/// Calls `work` on [0, size) in pieces of `piece`, on LibTorch's threads. Each takes the next piece when it
/// is free, so that a thread which the disk's readers have displaced holds nobody up. `operations` is the
/// size of the whole job: a small one stays on this thread.
void shareOut(int64_t size, int64_t piece, int64_t operations,
              c10::function_ref<void(int64_t first, int64_t count)> work);

/// Has each of LibTorch's threads call `wait`. Left to themselves they spin for milliseconds between jobs, on
/// cores that a virtual disk may need.
void waitOnEveryThread(c10::function_ref<void()> wait);

}  // namespace layerlane
