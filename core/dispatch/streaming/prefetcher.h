#pragma once

#include <ATen/core/Tensor.h>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_map>
#include <vector>

#include "core/dispatch/sources/disk_weight.h"

namespace layerlane {

/// Reads weights slice by slice into a ring, several slices at once, and goes on to the weights that followed
/// last time. Used from one thread.
class Prefetcher {
public:
    static constexpr int readers = 4;

    struct Settings {
        int64_t ringBytes = 0;
        /// Whether it goes on past the weight that is asked for.
        bool readsAhead = true;
        /// Whether it reads through the page cache.
        bool buffered = false;
    };

    explicit Prefetcher(Settings settings) : settings_(settings) {}

    /// Each use of a tied tensor needs its own `weight`, which must outlive this object if it reads ahead.
    void forEachSlice(const DiskWeight& weight, const DiskWeight::Visit& visit);
    /// For one that does not read ahead by itself: these will be asked for next, in this order, and no more.
    void expect(const DiskWeight& weight);
    /// Drops what was read ahead and frees the ring, but remembers the order.
    void settle();

    /// Of the slices visited and those read in vain.
    int64_t bytesRead() const { return bytesRead_; }

private:
    struct Position {
        const DiskWeight* weight = nullptr;
        int64_t row = 0;

        int64_t rows() const { return std::min(weight->sliceRows(), weight->rows() - row); }
        bool operator==(const Position&) const = default;
    };

    struct Read {
        Position position;
        /// Its place in the ring. A slice that cannot be read into it gets memory of its own, but still a
        /// place.
        int64_t start = 0;
        int64_t length = 0;
        bool usesRing = false;
        bool isDone = false;
        bool wasRefused = false;
        at::Tensor slice;
        std::exception_ptr failure;
        int reader = 0;
        std::chrono::steady_clock::time_point begun;
        std::chrono::steady_clock::time_point ended;
    };

    void start();
    void work(int reader, const std::stop_token& stop);
    void perform(Read& read) const;
    std::optional<int64_t> roomFor(int64_t length) const;
    void fillQueue();
    /// Puts all computing threads to sleep until several slices have arrived.
    void rest(std::unique_lock<std::mutex>& lock);
    Read& awaitFirst(std::unique_lock<std::mutex>& lock);
    /// Returns the bytes that were read in vain.
    int64_t discardQueue(std::unique_lock<std::mutex>& lock);

    const Settings settings_;
    std::unordered_map<const DiskWeight*, const DiskWeight*> successors_;
    const DiskWeight* lastAsked_ = nullptr;
    /// Null once one of those expected has been asked for.
    const DiskWeight* lastExpected_ = nullptr;
    /// The next slice to queue, and how many weights beyond the one asked for that is.
    Position next_;
    size_t weightsAhead_ = 0;
    int64_t bytesRead_ = 0;
    bool hasWarned_ = false;
    at::Tensor ringMemory_;
    std::byte* ring_ = nullptr;

    std::mutex mutex_;
    std::condition_variable_any queued_;
    std::condition_variable finished_;
    std::deque<Read> queue_;
    /// So many at the front of the queue have been taken up by readers.
    size_t begun_ = 0;
    const Read* awaited_ = nullptr;
    std::vector<std::jthread> readers_;
};

}  // namespace layerlane
