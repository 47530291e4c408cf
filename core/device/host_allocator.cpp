#include "core/device/host_allocator.h"

#include <c10/core/CPUAllocator.h>

#include <atomic>
#include <new>
#include <utility>

#include "core/device/out_of_memory.h"
#include "core/platform/system.h"

namespace layerlane {
namespace {

class Meter {
public:
    void add(int64_t bytes) {
        const int64_t now = current_ += bytes;
        int64_t peak = peak_;
        while (now > peak && !peak_.compare_exchange_weak(peak, now)) {
        }
    }

    int64_t current() const { return current_; }
    int64_t takePeak() { return peak_.exchange(current_); }

private:
    std::atomic<int64_t> current_ = 0;
    std::atomic<int64_t> peak_ = 0;
};

Meter totalMeter;
Meter workingMeter;
thread_local HostUse currentHostUse = HostUse::Working;

/// Lies just before each block. Its alignment is the block's: MKL rounds differently at different
/// alignments, so every lane's weights must have the same.
struct alignas(64) BlockHeader {
    int64_t bytes;
    HostUse use;

    void count(int64_t sign) const {
        if (use != HostUse::Uncounted) totalMeter.add(sign * bytes);
        if (use == HostUse::Working) workingMeter.add(sign * bytes);
    }
};

void releaseBlock(void* data) {
    if (data == nullptr) return;
    BlockHeader* header = static_cast<BlockHeader*>(data) - 1;
    header->count(-1);
    freeAligned(header);
}

class CountingAllocator final : public c10::Allocator {
public:
    c10::DataPtr allocate(size_t bytes) override {
        if (bytes == 0) return {nullptr, nullptr, &releaseBlock, c10::DeviceType::CPU};
        void* memory = allocateAligned(sizeof(BlockHeader) + bytes, alignof(BlockHeader));
        if (memory == nullptr) {
            const HostMemory host = hostMemory();
            refuseAllocation(Lane::cpu(), static_cast<int64_t>(bytes), host.total, host.available);
        }
        auto* header = new (memory) BlockHeader{static_cast<int64_t>(bytes), currentHostUse};
        header->count(1);
        return {header + 1, header + 1, &releaseBlock, c10::DeviceType::CPU};
    }

    c10::DeleterFnPtr raw_deleter() const override { return &releaseBlock; }

    void copy_data(void* to, const void* from, size_t count) const override {
        default_copy_data(to, from, count);
    }
};

}  // namespace

void countHostMemory() {
    // Never destroyed: tensors may outlive static objects.
    static auto* const allocator = new CountingAllocator;
    returnLargeBlocksWhenFreed();
    c10::SetCPUAllocator(allocator, /*priority=*/1);
}

MemoryReading readHostMemory() {
    return {totalMeter.current(), totalMeter.takePeak(), workingMeter.current(), workingMeter.takePeak()};
}

HostUseScope::HostUseScope(HostUse use) : previous_(std::exchange(currentHostUse, use)) {}

HostUseScope::~HostUseScope() {
    currentHostUse = previous_;
}

}  // namespace layerlane
