#pragma once

#include <c10/core/Device.h>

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

    /// `device` is the one that the activity holds up.
    virtual void begin(Activity activity, c10::Device device) = 0;
    virtual void end() noexcept = 0;

private:
    friend class ActivityScope;
    static inline thread_local ActivityListener* current_ = nullptr;
};

/// Marks time that is not computing.
class ActivityScope {
public:
    ActivityScope(Activity activity, c10::Device device) : listener_(ActivityListener::current_) {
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
