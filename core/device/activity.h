#pragma once

#include <c10/core/Device.h>

#include <chrono>
#include <cstdint>

namespace layerlane {

enum class Activity : uint8_t { Compute, Transfer, DiskWait };

/// Is told what its thread spends time on, from its construction to its destruction. The profiler is one. A
/// thread may have only one at a time.
class ActivityListener {
public:
    ActivityListener() { current_ = this; }
    virtual ~ActivityListener() { current_ = nullptr; }
    ActivityListener(const ActivityListener&) = delete;
    ActivityListener& operator=(const ActivityListener&) = delete;

    /// The thread starts an activity, which lasts until end(). `device` is the device that has to wait for
    /// it. This may throw, to abort the model's call.
    virtual void begin(Activity activity, c10::Device device) = 0;
    virtual void end() noexcept = 0;

    // The rest report work that goes on in the background.
    using Moment = std::chrono::steady_clock::time_point;
    /// A disk read, by the reading thread numbered `queue`, has been used.
    virtual void wasRead(int queue, Moment begun, Moment ended) = 0;
    /// A copy to `device` is about to be queued, or with endCopy() has been. The copy's stream is current for
    /// both.
    virtual void beginCopy(c10::Device device) = 0;
    virtual void endCopy(c10::Device device) = 0;

    /// Null if this thread has none.
    static ActivityListener* current() { return current_; }

private:
    static inline thread_local ActivityListener* current_ = nullptr;
};

/// Tells this thread's ActivityListener, if it has one, that the time until the scope ends is spent on
/// `activity`.
class ActivityScope {
public:
    ActivityScope(Activity activity, c10::Device device) : listener_(ActivityListener::current()) {
        if (listener_ != nullptr) listener_->begin(activity, device);
    }
    ~ActivityScope() {
        if (listener_ != nullptr) listener_->end();
    }
    ActivityScope(const ActivityScope&) = delete;
    ActivityScope& operator=(const ActivityScope&) = delete;

private:
    ActivityListener* listener_;
};

}  // namespace layerlane
