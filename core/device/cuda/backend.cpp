#include "core/device/cuda/backend.h"

#include <ATen/Context.h>
#include <c10/core/AllocatorConfig.h>
#include <c10/core/DeviceGuard.h>

#include <algorithm>
#include <array>

#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/device/cuda/allocator_limit.h"
#include "core/device/cuda/nvml.h"
#include "core/device/out_of_memory.h"

namespace layerlane::cuda {
namespace {

c10::Device deviceNumbered(int index) {
    return {c10::DeviceType::CUDA, static_cast<c10::DeviceIndex>(index)};
}

/// A context takes hundreds of MiB of its card, so none is opened on a card that no plan uses.
bool hasContext(int index) {
    return at::detail::getCUDAHooks().hasPrimaryContext(deviceNumbered(index).index());
}

/// LibTorch has expandable segments on Linux proper, for cards whose driver can map memory by the page.
bool canExpandSegments(int cards) {
#ifdef _WIN32
    cards = 0;
#endif
    // The driver's CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, for which the runtime has no
    // name.
    const auto mapsPages = static_cast<cudaDeviceAttr>(102);
    for (int index = 0; index < cards; ++index) {
        int supported = 0;
        if (!succeeded(cudaDeviceGetAttribute(&supported, mapsPages, index)) || supported == 0) return false;
    }
    return cards > 0 && lowered(kernelRelease()).find("microsoft") == std::string::npos;
}

AllocatorKind chooseAllocator(int cards) {
    namespace settings = c10::CachingAllocator;
    if (!environmentVariable("PYTORCH_ALLOC_CONF") && !environmentVariable("PYTORCH_CUDA_ALLOC_CONF") &&
        canExpandSegments(cards))
        settings::setAllocatorSettings("expandable_segments:True");
    return settings::AcceleratorAllocatorConfig::use_expandable_segments() ? AllocatorKind::Pages
                                                                           : AllocatorKind::Segments;
}

class CudaBackend final : public GpuBackend {
public:
    CudaBackend(std::vector<cudaDeviceProp> cards, Driver driver)
        : cards_(std::move(cards)),
          driver_(std::move(driver)),
          allocator_(chooseAllocator(count())),
          isLimited_(cards_.size()) {
        at::globalContext().lazyInitDevice(c10::DeviceType::CUDA);
        // cuDNN's attention builds a graph for each key length, and so for every generated token.
        at::globalContext().setSDPUseCuDNN(false);
    }

    c10::DeviceType type() const override { return c10::DeviceType::CUDA; }
    int count() const override { return static_cast<int>(cards_.size()); }

    MachineLane describe(int index) const override {
        MachineLane lane =
            MachineLane::gpu(index, cards_.at(index).name, capacityOf(index), freeBytesOn(index));
        if (lane.allocator != AllocatorKind::Exact) lane.allocator = allocator_;
        return lane;
    }

    std::string specification(int index) const override {
        return concat("compute capability ", capabilityOf(index).text(), ", driver ", driver_.text(),
                      allocator_ == AllocatorKind::Pages ? ", expandable segments" : ", fixed segments");
    }

    AttentionKernels attentionKernels(int index) const override {
        constexpr Capability ampere{8, 0};
        return {.takeBfloat16 = capabilityOf(index) >= ampere, .headSizeMultiple = 8};
    }

    void limit(int index, std::optional<int64_t> bytes) override {
        // Setting a limit opens a context, even to lift one.
        if (!bytes && !isLimited_.at(index)) return;
        const auto capacity = static_cast<double>(capacityOf(index));
        const c10::DeviceGuard guard(deviceNumbered(index));
        limitAllocator(guard.current_device().index(),
                       bytes ? std::min(static_cast<double>(*bytes) / capacity, 1.0) : 1.0);
        isLimited_.at(index) = bytes.has_value();
    }

    bool pin(void* memory, size_t bytes) override {
        const c10::DeviceGuard guard(cardInUse());
        return succeeded(cudaHostRegister(memory, bytes, cudaHostRegisterPortable));
    }

    void unpin(void* memory) noexcept override {
        try {
            const c10::DeviceGuard guard(cardInUse());
            succeeded(cudaHostUnregister(memory));
        } catch (const std::exception&) {
            return;  // CUDA is beyond use, and the process is about to end.
        }
    }

    std::string fatalError() override {
        try {
            for (int index = 0; index < count(); ++index) {
                if (!hasContext(index)) continue;
                const c10::DeviceGuard guard(deviceNumbered(index));
                // An error that passes is reported once. A fatal one is the answer to every call.
                if (succeeded(cudaDeviceSynchronize())) continue;
                if (const cudaError_t status = cudaDeviceSynchronize(); !succeeded(status))
                    return cudaGetErrorString(status);
            }
        } catch (const std::exception& error) {
            return split(messageOf(error), '\n').front();
        }
        return "";
    }

private:
    int64_t capacityOf(int index) const { return static_cast<int64_t>(cards_.at(index).totalGlobalMem); }
    Capability capabilityOf(int index) const { return {cards_.at(index).major, cards_.at(index).minor}; }

    /// What tensors can have, which is less a context if there is none yet.
    int64_t freeBytesOn(int index) const {
        std::array<char, 32> address{};
        if (!hasContext(index) &&
            succeeded(cudaDeviceGetPCIBusId(address.data(), static_cast<int>(address.size()), index))) {
            // A slice of a card has the address of the whole.
            if (const auto free = nvml::freeBytes(address.data()); free && *free <= capacityOf(index))
                return std::max<int64_t>(*free - MachineLane::contextOn(capacityOf(index)), 0);
        }
        try {
            size_t free = 0;
            size_t total = 0;
            const c10::DeviceGuard guard(deviceNumbered(index));
            return succeeded(cudaMemGetInfo(&free, &total)) ? static_cast<int64_t>(free) : 0;
        } catch (const c10::Error&) {
            return 0;  // A card that is too full for a context is still a lane.
        }
    }

    /// Pinning needs a context, and any card's will do.
    c10::Device cardInUse() const {
        for (int index = 0; index < count(); ++index) {
            if (hasContext(index)) return deviceNumbered(index);
        }
        return deviceNumbered(0);
    }

    std::vector<cudaDeviceProp> cards_;
    Driver driver_;
    AllocatorKind allocator_;
    std::vector<bool> isLimited_;
};

}  // namespace

std::unique_ptr<GpuBackend> makeBackend(std::vector<cudaDeviceProp> cards, Driver driver) {
    return std::make_unique<CudaBackend>(std::move(cards), std::move(driver));
}

}  // namespace layerlane::cuda
