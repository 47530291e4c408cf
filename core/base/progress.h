// Public header.
#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>

#include "core/base/error.h"

namespace layerlane {

/// How long work reports on itself and learns that it should stop.
struct Progress {
    /// Called with a stage in words and its bytes done so far. `total` is 0 while unknown.
    std::function<void(const std::string& stage, int64_t done, int64_t total)> listener;
    std::stop_token stop;

    void throwIfStopped() const {
        if (stop.stop_requested()) throw Cancelled();
    }

    void report(const std::string& stage, int64_t done, int64_t total) const {
        throwIfStopped();
        if (listener) listener(stage, done, total);
    }
};

}  // namespace layerlane
