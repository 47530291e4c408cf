#include "core/device/simulated/backend.h"

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <utility>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane::simulated {
namespace {

using SharedMarker = std::shared_ptr<Marker>;
using SharedAllocation = std::shared_ptr<Allocation>;

thread_local c10::DeviceIndex currentDevice = 0;
/// Offsets from each device's default stream, so that zero is the default.
thread_local std::array<StreamId, Lane::mostGpus> streamOffsets{};

c10::Stream streamOn(c10::Device device, StreamId id) {
    return c10::Stream(c10::Stream::UNSAFE, device, id);
}

SharedMarker& markerOf(void* event) {
    return *static_cast<SharedMarker*>(event);
}

class Guard final : public c10::impl::DeviceGuardImplInterface {
public:
    c10::DeviceType type() const override { return deviceType; }
    c10::DeviceIndex deviceCount() const noexcept override {
        return static_cast<c10::DeviceIndex>(Runtime::Handle()->deviceCount);
    }

    c10::Device getDevice() const override { return {deviceType, currentDevice}; }
    void uncheckedSetDevice(c10::Device device) const noexcept override { currentDevice = device.index(); }
    void setDevice(c10::Device device) const override {
        TORCH_CHECK(device.index() < Lane::mostGpus, "There is no simulated GPU ", device);
        if (device.has_index()) currentDevice = device.index();
    }
    c10::Device exchangeDevice(c10::Device device) const override {
        const c10::Device previous = getDevice();
        setDevice(device);
        return previous;
    }

    c10::Stream getStream(c10::Device device) const override {
        if (!device.has_index()) device = getDevice();
        return streamOn(device, currentStreamId(device.index()));
    }
    c10::Stream getDefaultStream(c10::Device device) const override {
        return streamOn(device, device.index());
    }
    c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
        return streamOn(device, Runtime::Handle()->pooledStream(device.index()));
    }
    c10::Stream exchangeStream(c10::Stream stream) const override {
        const c10::Stream previous = getStream(stream.device());
        streamOffsets.at(static_cast<size_t>(stream.device_index())) = stream.id() - stream.device_index();
        return previous;
    }
    bool queryStream(const c10::Stream& stream) const override {
        synchronizeStream(stream);
        return true;
    }
    void synchronizeStream(const c10::Stream& stream) const override {
        const Runtime::Handle runtime;
        runtime->synchronize(*runtime->record(stream.id()));
    }
    void synchronizeDevice(c10::DeviceIndex device) const override {
        Runtime::Handle()->synchronizeDevice(device);
    }

    void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*device*/,
                c10::EventFlag /*flag*/) const override {
        if (*event == nullptr) *event = new SharedMarker;
        const Runtime::Handle runtime;
        ++runtime->events;
        markerOf(*event) = runtime->record(stream.id());
    }
    void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
        delete static_cast<SharedMarker*>(event);
    }
    void block(void* event, const c10::Stream& stream) const override {
        Runtime::Handle()->wait(stream.id(), markerOf(event));
    }
    bool queryEvent(void* event) const override { return Runtime::Handle()->poll(*markerOf(event)); }
    void synchronizeEvent(void* event) const override { Runtime::Handle()->synchronize(*markerOf(event)); }
    double elapsedTime(void* first, void* second, c10::DeviceIndex /*device*/) const override {
        return std::chrono::duration<double, std::milli>(markerOf(second)->reached - markerOf(first)->reached)
            .count();
    }

    void recordDataPtrOnStream(const c10::DataPtr& data, const c10::Stream& stream) const override {
        c10::getDeviceAllocator(deviceType)->recordStream(data, stream);
    }
};

void freeAllocation(void* context) {
    const std::unique_ptr<SharedAllocation> allocation(static_cast<SharedAllocation*>(context));
    Runtime::Handle()->free(**allocation);
}

class Allocator final : public c10::DeviceAllocator {
public:
    c10::DataPtr allocate(size_t bytes) override {
        const SharedAllocation allocation = Runtime::Handle()->allocate(
            currentDevice, static_cast<int64_t>(bytes), currentStreamId(currentDevice));
        return {allocation->memory.get(), new SharedAllocation(allocation), &freeAllocation,
                c10::Device(deviceType, currentDevice)};
    }
    void copy_data(void* to, const void* from, size_t count) const override {
        default_copy_data(to, from, count);
    }

    bool initialized() override { return true; }
    void emptyCache(c10::MempoolId_t /*pool*/) override {}
    void recordStream(const c10::DataPtr& data, c10::Stream stream) override {
        const Runtime::Handle lock;
        (*static_cast<SharedAllocation*>(data.get_context()))->recorded.insert(stream.id());
    }

    c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override {
        const DeviceMemory card = Runtime::Handle()->memory.at(static_cast<size_t>(device));
        c10::CachingDeviceAllocator::DeviceStats stats;
        stats.allocated_bytes.front().current = card.current;
        stats.allocated_bytes.front().peak = card.peak;
        stats.reserved_bytes = stats.allocated_bytes;
        return stats;
    }
    void resetAccumulatedStats(c10::DeviceIndex /*device*/) override {}
    void resetPeakStats(c10::DeviceIndex device) override {
        const Runtime::Handle runtime;
        DeviceMemory& card = runtime->memory.at(static_cast<size_t>(device));
        card.peak = card.current;
    }
};

class Hooks final : public at::PrivateUse1HooksInterface {
public:
    bool isBuilt() const override { return true; }
    bool isAvailable() const override { return true; }
    bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }
    bool isPinnedPtr(const void* data) const override { return Runtime::Handle()->isPinned(data); }
};

class Backend final : public GpuBackend {
public:
    Backend() {
        if (deviceType == c10::DeviceType::PrivateUse1) {
            c10::register_privateuse1_backend("simgpu");
            at::RegisterPrivateUse1HooksInterface(&hooks_);
        }
        c10::impl::registerDeviceGuard(deviceType, &guard_);
        c10::SetAllocator(deviceType, &allocator_);
        registerKernels();
    }

    c10::DeviceType type() const override { return deviceType; }
    int count() const override { return Runtime::Handle()->deviceCount; }
    MachineLane describe(int index) const override {
        return MachineLane::simulatedGpu(index,
                                         Runtime::Handle()->memory.at(static_cast<size_t>(index)).capacity);
    }

    std::string specification(int /*index*/) const override { return "computing on the CPU"; }
    AttentionKernels attentionKernels(int /*index*/) const override { return {}; }

    void limit(int index, std::optional<int64_t> bytes) override {
        Runtime::Handle()->memory.at(static_cast<size_t>(index)).limit = bytes.value_or(INT64_MAX);
    }
    std::string fatalError() override { return Runtime::Handle()->fatalError; }

    bool pin(void* memory, size_t bytes) override {
        const Runtime::Handle runtime;
        if (runtime->faults.refusePinning) return false;
        runtime->pinned[static_cast<std::byte*>(memory)] = bytes;
        return true;
    }
    void unpin(void* memory) noexcept override {
        Runtime::Handle()->pinned.erase(static_cast<std::byte*>(memory));
    }

private:
    Guard guard_;
    Allocator allocator_;
    Hooks hooks_;
};

}  // namespace

GpuBackend& start(const std::vector<int64_t>& capacities) {
    if (capacities.size() > Lane::mostGpus) {
        throw InputError(concat("At most ", Lane::mostGpus, " GPUs can be simulated. Name fewer."));
    }
    // Never destroyed: LibTorch keeps pointers into it.
    static auto* const backend = new Backend;
    const Runtime::Handle runtime;
    runtime->fatalError.clear();
    runtime->deviceCount = static_cast<int>(capacities.size());
    for (size_t index = 0; index < runtime->memory.size(); ++index) {
        DeviceMemory& card = runtime->memory[index];
        card.capacity = index < capacities.size() ? capacities[index] : 0;
        card.limit = INT64_MAX;
        card.usable = backend->describe(static_cast<int>(index)).budget;
    }
    return *backend;
}

StreamId currentStreamId(int device) {
    return device + streamOffsets.at(static_cast<size_t>(device));
}

const std::shared_ptr<Allocation>& allocationOf(const at::Tensor& tensor) {
    const auto* allocation = tensor.storage().data_ptr().cast_context<SharedAllocation>(&freeAllocation);
    TORCH_CHECK(allocation != nullptr, "This tensor's memory does not belong to a simulated GPU.");
    return *allocation;
}

}  // namespace layerlane::simulated
