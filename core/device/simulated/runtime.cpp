#include "core/device/simulated/runtime.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/error.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/device/out_of_memory.h"

namespace layerlane::simulated {
namespace {

constexpr int64_t pooledStreamsPerDevice = 4;
constexpr size_t blockAlignment = 64;

void joinInto(VectorClock& clock, const VectorClock& other) {
    for (const auto& [stream, position] : other) clock[stream] = std::max(clock[stream], position);
}

int64_t positionOf(const VectorClock& clock, StreamId stream) {
    const auto found = clock.find(stream);
    return found == clock.end() ? 0 : found->second;
}

bool happenedBefore(const VectorClock& earlier, const VectorClock& now) {
    return std::ranges::all_of(earlier,
                               [&](const auto& use) { return use.second <= positionOf(now, use.first); });
}

std::string describeRace(const Allocation& allocation, const char* what) {
    return concat("Race on simulated GPU ", allocation.device, ": a block of ", allocation.bytes,
                  " bytes is ", what, ".");
}

}  // namespace

Runtime::Handle::Handle() {
    // Never destroyed: tensors may outlive static objects.
    static auto* const runtime = new Runtime;
    runtime_ = runtime;
    lock_ = std::unique_lock(runtime->mutex_);
}

bool Runtime::isPinned(const void* address) const {
    const auto* byte = static_cast<const std::byte*>(address);
    const auto after = pinned.upper_bound(byte);
    return after != pinned.begin() && byte < std::prev(after)->first + std::prev(after)->second;
}

StreamId Runtime::pooledStream(int device) {
    return (1 + streamsHandedOut_++ % pooledStreamsPerDevice) * Lane::mostGpus + device;
}

std::shared_ptr<Allocation> Runtime::allocate(int device, int64_t bytes, StreamId stream) {
    DeviceMemory& card = memory.at(static_cast<size_t>(device));
    const int64_t free = std::max<int64_t>(std::min(card.usable, card.limit) - card.current, 0);
    const int64_t charged = bytes * faults.blockGrowth;
    if (charged > free) refuseAllocation(Lane::gpu(device), charged, card.capacity, free);
    const std::shared_ptr<void> block(allocateAligned(static_cast<size_t>(bytes) + 1, blockAlignment),
                                      &freeAligned);
    if (!block) refuseAllocation(Lane::cpu(), bytes, hostMemory().total, hostMemory().available);
    std::memset(block.get(), 0xFF, static_cast<size_t>(bytes));
    card.current += charged;
    card.peak = std::max(card.peak, card.current);
    return std::make_shared<Allocation>(Allocation{block, charged, device, stream});
}

void Runtime::free(const Allocation& allocation) noexcept {
    memory[static_cast<size_t>(allocation.device)].current -= allocation.bytes;
    VectorClock uses = allocation.reads;
    joinInto(uses, allocation.writes);
    for (const StreamId stream : allocation.recorded) uses.erase(stream);
    VectorClock known = hostClock_;
    joinInto(known, streams_[allocation.owner].clock);
    if (!happenedBefore(uses, known)) {
        pendingRace_ = describeRace(allocation, "freed while another stream may still be using it");
    }
}

void Runtime::checkAccesses(StreamId id, std::span<const Access> accesses) {
    if (!fatalError.empty()) throw Error("Simulated GPU error: " + fatalError);
    if (!pendingRace_.empty()) throw Error(std::exchange(pendingRace_, ""));
    VectorClock& clock = streams_[id].clock;
    joinInto(clock, hostClock_);
    for (const auto& [allocation, writes] : accesses) {
        if (!happenedBefore(allocation->writes, clock)) {
            throw Error(describeRace(*allocation, "used without waiting for the stream that writes it"));
        }
        if (writes && !happenedBefore(allocation->reads, clock)) {
            throw Error(
                describeRace(*allocation, "overwritten while another stream may still be reading it"));
        }
    }
    for (const auto& [allocation, writes] : accesses) {
        (writes ? allocation->writes : allocation->reads)[id] = clock[id] + 1;
    }
}

void Runtime::enqueue(StreamId id, std::function<void()> work) {
    Stream& stream = streams_[id];
    ++stream.clock[id];
    stream.queue.push_back(std::move(work));
}

void Runtime::drain(StreamId id, int64_t position) {
    Stream& stream = streams_[id];
    while (stream.executed < position && !stream.queue.empty()) {
        const std::function<void()> work = std::move(stream.queue.front());
        stream.queue.pop_front();
        ++stream.executed;
        work();
    }
}

void Runtime::defer(StreamId stream, std::span<const Access> accesses, std::function<void()> work) {
    checkAccesses(stream, accesses);
    enqueue(stream, std::move(work));
}

void Runtime::launch(StreamId stream, std::span<const Access> accesses) {
    defer(stream, accesses, [] {});
    drain(stream, streams_[stream].clock[stream]);
}

std::shared_ptr<Marker> Runtime::record(StreamId stream) {
    Stream& state = streams_[stream];
    const bool idle = state.queue.empty();
    auto marker = std::make_shared<Marker>();
    enqueue(stream, [marker] { marker->reached = std::chrono::steady_clock::now(); });
    marker->stream = stream;
    marker->clock = state.clock;
    if (idle) drain(stream, state.clock[stream]);
    return marker;
}

void Runtime::wait(StreamId stream, const std::shared_ptr<Marker>& marker) {
    if (faults.dropsWaits) return;
    joinInto(streams_[stream].clock, marker->clock);
    enqueue(stream, [this, marker] { drain(marker->stream, positionOf(marker->clock, marker->stream)); });
}

bool Runtime::poll(Marker& marker) {
    const bool reached = streams_[marker.stream].executed >= positionOf(marker.clock, marker.stream);
    if (!reached && !std::exchange(marker.polled, true)) return false;
    reach(marker);
    return true;
}

void Runtime::synchronize(const Marker& marker) {
    ++hostWaits;
    reach(marker);
}

void Runtime::reach(const Marker& marker) {
    drain(marker.stream, positionOf(marker.clock, marker.stream));
    joinInto(hostClock_, marker.clock);
}

void Runtime::synchronizeDevice(int device) {
    for (const auto& [id, stream] : streams_) {
        if (id % Lane::mostGpus == device) synchronize(*record(id));
    }
}

}  // namespace layerlane::simulated
