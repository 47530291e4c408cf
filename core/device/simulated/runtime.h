#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/plan/machine/lane.h"

namespace layerlane::simulated {

using StreamId = int64_t;

/// For each stream, how many of its operations are known to have happened.
using VectorClock = std::map<StreamId, int64_t>;

/// A block of a simulated GPU's memory, and who touched it last.
struct Allocation {
    std::shared_ptr<void> memory;
    int64_t bytes = 0;
    int device = 0;
    /// The stream that may reuse the block as soon as it is freed.
    StreamId owner = 0;
    /// Streams that the allocator was told about (record_stream).
    std::set<StreamId> recorded;
    VectorClock writes;
    VectorClock reads;
};

struct Access {
    Allocation* allocation;
    bool writes;
};

/// A point in a stream.
struct Marker {
    StreamId stream = 0;
    VectorClock clock;
    std::chrono::steady_clock::time_point reached;
    bool polled = false;
};

struct DeviceMemory {
    int64_t capacity = 0;
    /// The capacity less what CUDA itself would take.
    int64_t usable = 0;
    /// What a budget allows.
    int64_t limit = INT64_MAX;
    int64_t current = 0;
    int64_t peak = 0;
};

/// What real machines sometimes do, for tests.
struct Faults {
    bool refusePinning = false;
    /// Copies between GPUs of this size or more deliver nothing.
    size_t smallestLostPeerCopy = SIZE_MAX;
    /// Streams do not wait for each other's events.
    bool dropsWaits = false;
    /// Each block takes this many times its size.
    int64_t blockGrowth = 1;
};

/// The streams and memory of the simulated GPUs. Asynchronous copies run as late as they legally can, so a
/// missing wait gives wrong numbers. Kernels run at once, so their races are found by vector clocks instead.
class Runtime {
public:
    /// Exclusive use of the runtime until the end of the full expression, or while kept.
    class Handle {
    public:
        Handle();
        Runtime* operator->() const { return runtime_; }

    private:
        Runtime* runtime_;
        std::unique_lock<std::recursive_mutex> lock_;
    };

    int deviceCount = 0;
    std::array<DeviceMemory, Lane::mostGpus> memory{};
    Faults faults;
    /// Once this is set, all work fails, as on a real card after a device assert.
    std::string fatalError;
    /// How often the host has waited for a stream.
    int64_t hostWaits = 0;
    /// How many kernels and copies it has queued, counting one for each of LibTorch's operators; and how many
    /// events.
    int64_t launches = 0;
    int64_t events = 0;
    /// Pinned host memory: start → length.
    std::map<const std::byte*, size_t> pinned;

    bool isPinned(const void* address) const;

    /// Streams are handed out from a small pool for each device, as CUDA's are. A device's default stream has
    /// the device's number.
    StreamId pooledStream(int device);

    /// Fresh memory reads as NaN.
    std::shared_ptr<Allocation> allocate(int device, int64_t bytes, StreamId stream);
    void free(const Allocation& allocation) noexcept;

    /// Queues `work`. Throws if it races with another stream.
    void defer(StreamId stream, std::span<const Access> accesses, std::function<void()> work);
    /// Runs what the stream holds, so that the caller can do its next operation now. Throws on a race.
    void launch(StreamId stream, std::span<const Access> accesses);

    std::shared_ptr<Marker> record(StreamId stream);
    void wait(StreamId stream, const std::shared_ptr<Marker>& marker);
    /// False once for a marker that is not reached; a second look finds the work done.
    bool poll(Marker& marker);
    void synchronize(const Marker& marker);
    void synchronizeDevice(int device);

private:
    struct Stream {
        VectorClock clock;
        int64_t executed = 0;
        std::deque<std::function<void()>> queue;
    };

    Runtime() = default;
    void enqueue(StreamId id, std::function<void()> work);
    void checkAccesses(StreamId id, std::span<const Access> accesses);
    void drain(StreamId id, int64_t position);
    void reach(const Marker& marker);

    std::recursive_mutex mutex_;
    std::map<StreamId, Stream> streams_;
    VectorClock hostClock_;
    int64_t streamsHandedOut_ = 0;
    /// A race found where nothing may be thrown.
    std::string pendingRace_;
};

}  // namespace layerlane::simulated
