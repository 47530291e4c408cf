#include "core/device/memory.h"

#include <c10/core/CachingDeviceAllocator.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "core/device/gpu_backend.h"
#include "core/device/host_allocator.h"

namespace layerlane {
namespace {

/// A GPU allocator has one peak, which we share between the total and the working figure.
class GpuLedger {
public:
    MemoryReading read(c10::Device device) {
        const std::lock_guard lock(mutex_);
        Account& account = update(device, false);
        const MemoryReading reading = account.reading;
        account.reading.totalPeak = reading.total;
        account.reading.workingPeak = reading.working;
        account.reading.reservedPeak = reading.reserved;
        return reading;
    }

    void setAside(c10::Device device, const std::function<void()>& change) {
        const std::lock_guard lock(mutex_);
        update(device, false);
        change();
        update(device, true);
    }

private:
    struct Account {
        MemoryReading reading;
        int64_t aside = 0;
    };

    Account& update(c10::Device device, bool changeIsAside) {
        c10::DeviceAllocator* allocator = c10::getDeviceAllocator(device.type());
        const auto statistics = allocator->getDeviceStats(device.index());
        const auto& bytes = statistics.allocated_bytes.front();
        allocator->resetPeakStats(device.index());

        Account& account = accounts_[device];
        MemoryReading& reading = account.reading;
        if (changeIsAside) {
            account.aside += bytes.current - reading.total;
        } else {
            reading.workingPeak = std::max(reading.workingPeak, bytes.peak - account.aside);
        }
        reading.total = bytes.current;
        reading.totalPeak = std::max(reading.totalPeak, bytes.peak);
        reading.reserved = statistics.reserved_bytes.front().current;
        reading.reservedPeak = std::max(reading.reservedPeak, statistics.reserved_bytes.front().peak);
        reading.working = bytes.current - account.aside;
        return account;
    }

    std::mutex mutex_;
    std::unordered_map<c10::Device, Account> accounts_;
};

GpuLedger gpuLedger;

}  // namespace

MemoryReading readMemory(c10::Device device) {
    return device.is_cpu() ? readHostMemory() : gpuLedger.read(device);
}

void setAside(c10::Device device, const std::function<void()>& change) {
    if (device.is_cpu()) {
        const HostUseScope scope(HostUse::SetAside);
        change();
    } else {
        gpuLedger.setAside(device, change);
    }
}

void releaseCachedMemory() {
    if (const GpuBackend* gpus = currentGpus()) c10::getDeviceAllocator(gpus->type())->emptyCache();
    releaseSpareHostMemory();
}

}  // namespace layerlane
