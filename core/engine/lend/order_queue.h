#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <stop_token>
#include <utility>

#include "core/engine/hosts/orders.h"
#include "core/kernels/cpu/threads.h"

namespace layerlane {

/// An order that has come from the engine that leads.
struct Order {
    Message message;
    std::chrono::steady_clock::time_point arrived;
    /// Requested by a later order to cancel.
    std::stop_token stop;

    std::string name() const { return message.view()["order"].text(); }
    /// 0 if it wants no reply.
    int64_t id() const { return message.view()["id"].integerOr(0); }
};

/// Orders on their way from the thread that receives them to the one that carries them out.
class OrderQueue {
public:
    void push(Message message) {
        const std::lock_guard lock(mutex_);
        Order next{std::move(message), std::chrono::steady_clock::now(), stop_.get_token()};
        if (next.name() == order::cancel) {
            std::exchange(stop_, {}).request_stop();
        } else {
            orders_.push_back(std::move(next));
            changed_.notify_all();
        }
    }

    /// Whether an order waits, or is being carried out.
    bool hasWork() {
        const std::lock_guard lock(mutex_);
        return isCarryingOut_ || !orders_.empty();
    }

    /// Calling it again says that the last one has been carried out.
    Order pop() {
        waitOnEveryThread([this] {
            std::unique_lock lock(mutex_);
            isCarryingOut_ = false;
            changed_.wait(lock, [this] { return !orders_.empty(); });
        });
        const std::lock_guard lock(mutex_);
        Order next = std::move(orders_.front());
        orders_.pop_front();
        isCarryingOut_ = true;
        return next;
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Order> orders_;
    bool isCarryingOut_ = false;
    std::stop_source stop_;
};

}  // namespace layerlane
