#pragma once

#include <c10/core/Device.h>

#include <chrono>
#include <cstdint>

namespace layerlane {

enum class Activity : uint8_t { Compute, Transfer, DiskWait };

/// Hears what this thread spends its time on, for as long as it exists. One at a time on each thread.
class ActivityListener {
public:
    ActivityListener() { current_ = this; }
    virtual ~ActivityListener() { current_ = nullptr; }
    ActivityListener(const ActivityListener&) = delete;
    ActivityListener& operator=(const ActivityListener&) = delete;

    /// `device` is the one that the activity holds up. It may throw, to end the call under way.
    virtual void begin(Activity activity, c10::Device device) = 0;
    virtual void end() noexcept = 0;

    // Of work that goes on beside the thread's own.
    using Moment = std::chrono::steady_clock::time_point;
    virtual void wasRead(int queue, Moment begun, Moment ended) = 0;
    /// Both are called with the stream that copies current.
    virtual void beginCopy(c10::Device device) = 0;
    virtual void endCopy(c10::Device device) = 0;

    /// Null if this thread has none.
    static ActivityListener* current() { return current_; }

private:
    static inline thread_local ActivityListener* current_ = nullptr;
};

/// Marks time that is not computing.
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
