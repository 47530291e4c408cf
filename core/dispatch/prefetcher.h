#pragma once

#include <ATen/core/Tensor.h>

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>

#include "core/dispatch/weight_source.h"

namespace layerlane {

/// A weight on the disk lane.
struct DiskWeight {
    std::shared_ptr<const WeightSource> source;
    std::string name;
    /// In memory.
    int64_t bytes = 0;
};

/// Reads weights on a thread of its own, in the order in which they were last asked for. Used from one
/// thread.
class Prefetcher {
public:
    /// At most `readAhead` bytes are held that nobody has asked for.
    explicit Prefetcher(int64_t readAhead);

    /// Each use of a tied tensor needs its own `weight`, which must outlive this object.
    at::Tensor take(const DiskWeight& weight);
    /// Drops what was read ahead, but remembers the order.
    void settle();

    /// Of the weights taken and those read in vain.
    int64_t bytesRead() const { return bytesRead_; }

private:
    struct Read {
        const DiskWeight* weight = nullptr;
        at::Tensor tensor;
        std::exception_ptr failure;
    };

    void work(const std::stop_token& stop);
    /// Returns the bytes that were read in vain.
    int64_t discardQueue(std::unique_lock<std::mutex>& lock);
    void fillQueue();

    const int64_t readAhead_;
    std::unordered_map<const DiskWeight*, const DiskWeight*> successors_;
    const DiskWeight* lastTaken_ = nullptr;
    int64_t bytesRead_ = 0;

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::deque<Read> queue_;
    int64_t queuedBytes_ = 0;
    /// The first `finished_` of the queue are read, and the next is being read if `reading_`.
    size_t finished_ = 0;
    bool reading_ = false;
    std::jthread worker_;
};

}  // namespace layerlane
