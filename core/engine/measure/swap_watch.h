#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include "core/base/platform/system.h"

namespace layerlane {

/// Warns, once, when the system moves this process out of RAM: the CPU lane is then a slow disk lane.
class SwapWatch {
public:
    explicit SwapWatch(std::function<int64_t()> readSwapped = &swappedBytes)
        : readSwapped_(std::move(readSwapped)) {}

    /// Cheap enough for every step.
    void checkNowAndThen();
    /// The most that was seen.
    int64_t check();

private:
    std::function<int64_t()> readSwapped_;
    std::chrono::steady_clock::time_point lastCheck_;
    int64_t most_ = 0;
};

}  // namespace layerlane
