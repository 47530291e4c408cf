#include "core/device/host_allocator.h"

#include <c10/core/CPUAllocator.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <new>
#include <utility>

#include "core/base/platform/system.h"
#include "core/base/units.h"
#include "core/device/out_of_memory.h"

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

/// Keeps a few freed activations for the next layer, which asks for the same sizes. The system would take
/// longer to hand them out afresh than most operators take to fill them.
class SpareBlocks {
public:
    /// Null if there is none of that size.
    void* take(int64_t bytes) {
        if (!isWorthKeeping(bytes)) return nullptr;
        const std::lock_guard lock(mutex_);
        const auto found = std::ranges::find(blocks_, bytes, &BlockHeader::bytes);
        if (found == blocks_.end()) return nullptr;
        BlockHeader* block = *found;
        blocks_.erase(found);
        bytes_ -= bytes;
        return block;
    }

    void give(BlockHeader* block) {
        if (block->use != HostUse::Working || !isWorthKeeping(block->bytes)) {
            freeAligned(block);
            return;
        }
        const std::lock_guard lock(mutex_);
        blocks_.push_front(block);
        bytes_ += block->bytes;
        freeDownTo(mostBytes);
    }

    void clear() {
        const std::lock_guard lock(mutex_);
        freeDownTo(0);
    }

private:
    /// Part of the CPU lane's reserve.
    static constexpr int64_t mostBytes = 16 * mebibyte;

    static bool isWorthKeeping(int64_t bytes) { return bytes >= 128 * kibibyte && bytes <= mostBytes / 2; }

    void freeDownTo(int64_t bytes) {
        for (; bytes_ > bytes; blocks_.pop_back()) {
            bytes_ -= blocks_.back()->bytes;
            freeAligned(blocks_.back());
        }
    }

    std::mutex mutex_;
    /// The latest first.
    std::deque<BlockHeader*> blocks_;
    int64_t bytes_ = 0;
};

SpareBlocks& spareBlocks() {
    // Never destroyed: tensors may outlive static objects.
    static auto* const blocks = new SpareBlocks;
    return *blocks;
}

void releaseBlock(void* data) {
    if (data == nullptr) return;
    BlockHeader* header = static_cast<BlockHeader*>(data) - 1;
    header->count(-1);
    spareBlocks().give(header);
}

class CountingAllocator final : public c10::Allocator {
public:
    c10::DataPtr allocate(size_t bytes) override {
        if (bytes == 0) return {nullptr, nullptr, &releaseBlock, c10::DeviceType::CPU};
        void* memory = spareBlocks().take(static_cast<int64_t>(bytes));
        if (memory == nullptr) memory = allocateAligned(sizeof(BlockHeader) + bytes, alignof(BlockHeader));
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

void releaseSpareHostMemory() {
    spareBlocks().clear();
    trimHeap();
}

MemoryReading readHostMemory() {
    return {totalMeter.current(), totalMeter.takePeak(), workingMeter.current(), workingMeter.takePeak()};
}

HostUseScope::HostUseScope(HostUse use) : previous_(std::exchange(currentHostUse, use)) {}

HostUseScope::~HostUseScope() {
    currentHostUse = previous_;
}

}  // namespace layerlane
