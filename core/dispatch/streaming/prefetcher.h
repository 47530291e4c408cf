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

/// Reads disk-lane weights ahead of their use. Its own threads read several slices at once into a ring
/// buffer. It remembers which weight followed which, and goes on to read the next one while the current one
/// is used. Call it from one thread only.
class Prefetcher {
public:
    /// The number of reading threads, and so of reads in flight.
    static constexpr int readers = 4;

    struct Settings {
        /// The size of the ring buffer, which is allocated at the first read.
        int64_t ringBytes = 0;
        /// Whether to learn the order of the weights, and read beyond the one that is asked for.
        bool readsAhead = true;
        /// Whether to read through the page cache rather than past it.
        bool buffered = false;
    };

    explicit Prefetcher(Settings settings) : settings_(settings) {}

    /// Calls `visit` on each slice of `weight` in order, on this thread, waiting for those that have not
    /// arrived. A failed read throws here.
    ///
    /// The order is remembered by the address of `weight`. So each use of a tied tensor needs its own
    /// DiskWeight, and each must outlive this object if it reads ahead.
    void forEachSlice(const DiskWeight& weight, const DiskWeight::Visit& visit);
    /// Announces that `weight` will be asked for after those announced before it. The first call after a
    /// forEachSlice() starts a new list. Reading starts at once, so a prefetcher without `readsAhead` reads a
    /// layer's chosen experts together.
    void expect(const DiskWeight& weight);
    /// Discards what was read ahead and frees the ring. The order of the weights is remembered.
    void settle();

    /// The bytes read so far: of the slices that were visited, and of those read ahead for a wrong guess.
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
        /// The range of the ring that is reserved for it. A slice that cannot be read into the ring gets its
        /// own memory, but still reserves a range, which limits how much is read ahead.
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
    /// Empties the queue, waiting for reads in flight, and returns the bytes that were read but never used.
    int64_t discardQueue(std::unique_lock<std::mutex>& lock);

    const Settings settings_;
    std::unordered_map<const DiskWeight*, const DiskWeight*> successors_;
    const DiskWeight* lastAsked_ = nullptr;
    /// The last weight given to expect(); null once forEachSlice() has been called.
    const DiskWeight* lastExpected_ = nullptr;
    /// The next slice to queue, and how many weights it lies beyond the one being visited.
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
    /// How many entries at the front of the queue the readers have started.
    size_t begun_ = 0;
    const Read* awaited_ = nullptr;
    std::vector<std::jthread> readers_;
};

}  // namespace layerlane
