// Public header.
#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>

#include "core/base/error.h"

namespace layerlane {

/// Passed to a long job, so that it can report its progress and be stopped. A default one does neither.
struct Progress {
    /// Called on the job's thread with the name of the current stage, and its bytes done so far and in all.
    /// `total` is 0 if it is not known. May be empty.
    std::function<void(const std::string& stage, int64_t done, int64_t total)> listener;
    /// Requesting a stop makes the job throw Cancelled at its next check.
    std::stop_token stop;

    void throwIfStopped() const {
        if (stop.stop_requested()) throw Cancelled();
    }

    /// Tells the listener, if there is one. Throws Cancelled instead if a stop has been requested.
    void report(const std::string& stage, int64_t done, int64_t total) const {
        throwIfStopped();
        if (listener) listener(stage, done, total);
    }
};

}  // namespace layerlane
