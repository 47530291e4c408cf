#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "core/kernels/cuda/source/arguments.h"

// Runs the kernels' own source on the CPU, thread by thread.
namespace layerlane::gpu {

/// Each warp runs as far as it can before the next starts. So a kernel that lacks a barrier, or whose blocks
/// depend on each other, gives different results in the two orders.
enum class ThreadOrder : uint8_t { Forwards, Backwards };

/// Runs whole blocks, as a card does. Throws std::logic_error if only some threads of a warp exchange, or
/// only some of a block wait, either of which would hang a card.
void runOnHost(int64_t threads, ThreadOrder order, const std::function<void()>& kernel);

/// The kernel that takes these arguments. It is in host_kernels.cpp, which is built with sanitizers too.
template <typename Arguments>
void runKernelOnHost(const Variant& variant, const Arguments& arguments);

// What core/kernels/cuda/source/card.cuh is on a card.

Index threadNumber();
float exchange(float value, int partner);
void waitForBlock();
unsigned bytesPicked(unsigned low, unsigned high, unsigned selector);
unsigned short halfOfFloat(float value);

/// Exactly so many bytes, which in each block start as NaN.
void* sharedBytes(size_t count);

template <typename Contents>
Contents& sharedMemory() {
    return *static_cast<Contents*>(sharedBytes(sizeof(Contents)));
}

}  // namespace layerlane::gpu
