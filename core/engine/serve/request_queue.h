#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>
#include <variant>

#include "core/report/protocol/messages.h"

namespace layerlane {

/// Requests on their way from the reading thread to the working one.
class RequestQueue {
public:
    /// The requests that wait their turn. The others are dealt with as soon as they are read.
    using Work = std::variant<protocol::Open, protocol::Run, protocol::Verify, protocol::Inspect,
                              protocol::Save, protocol::CheckGpus, protocol::Ask, protocol::Serve,
                              protocol::Glance, protocol::Count, protocol::Weigh, protocol::Connect>;

    struct Item {
        int64_t id = 0;
        Work work;
        std::stop_token stop;
    };

    void push(int64_t id, Work work) {
        const std::lock_guard lock(mutex_);
        items_.push_back({id, std::move(work), stop_.get_token()});
        changed_.notify_one();
    }

    /// Stops every request pushed so far.
    void stopAll() {
        const std::lock_guard lock(mutex_);
        std::exchange(stop_, {}).request_stop();
    }

    void close() {
        const std::lock_guard lock(mutex_);
        closed_ = true;
        changed_.notify_one();
    }

    /// Nothing once it is closed and empty.
    std::optional<Item> pop() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return closed_ || !items_.empty(); });
        if (items_.empty()) return std::nullopt;
        Item item = std::move(items_.front());
        items_.pop_front();
        return item;
    }

    /// Only the latest counts.
    void offerReplan(int64_t run, protocol::Replan replan) {
        const std::lock_guard lock(mutex_);
        replannedRun_ = run;
        replan_ = std::move(replan);
    }

    std::optional<protocol::Replan> takeReplan(int64_t run) {
        const std::lock_guard lock(mutex_);
        return run == replannedRun_ ? std::exchange(replan_, std::nullopt) : std::nullopt;
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Item> items_;
    std::stop_source stop_;
    bool closed_ = false;
    int64_t replannedRun_ = 0;
    std::optional<protocol::Replan> replan_;
};

}  // namespace layerlane
