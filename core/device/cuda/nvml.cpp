#include "core/device/cuda/nvml.h"

#include <array>

#include "core/base/error.h"
#include "core/base/platform/shared_library.h"

namespace layerlane::cuda::nvml {
namespace {

#ifdef _WIN32
constexpr const char* libraryName = "nvml.dll";
#else
constexpr const char* libraryName = "libnvidia-ml.so.1";
#endif

using Handle = void*;
using Name = std::array<char, 96>;

struct Memory {
    uint64_t total = 0;
    uint64_t free = 0;
    uint64_t used = 0;
};

std::optional<SharedLibrary> startLibrary() {
    try {
        const SharedLibrary library(libraryName);
        auto* start = library.find<int()>("nvmlInit_v2");
        return start != nullptr && start() == 0 ? std::optional(library) : std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }
}

const std::optional<SharedLibrary>& library() {
    static const std::optional<SharedLibrary> started = startLibrary();
    return started;
}

/// True if the function is there, and succeeds.
template <typename... Arguments>
bool call(const char* name, Arguments... arguments) {
    const std::optional<SharedLibrary>& loaded = library();
    auto* function = loaded ? loaded->find<int(Arguments...)>(name) : nullptr;
    return function != nullptr && function(arguments...) == 0;
}

}  // namespace

std::string driverRelease() {
    Name release{};
    call("nvmlSystemGetDriverVersion", release.data(), static_cast<unsigned>(release.size()));
    return release.data();
}

std::vector<Card> cards() {
    std::vector<Card> found;
    unsigned count = 0;
    call("nvmlDeviceGetCount_v2", &count);
    for (unsigned index = 0; index < count; ++index) {
        Handle handle = nullptr;
        Name name{};
        Capability capability;
        if (call("nvmlDeviceGetHandleByIndex_v2", index, &handle) &&
            call("nvmlDeviceGetName", handle, name.data(), static_cast<unsigned>(name.size())) &&
            call("nvmlDeviceGetCudaComputeCapability", handle, &capability.major, &capability.minor))
            found.push_back({name.data(), capability});
    }
    return found;
}

std::optional<int64_t> freeBytes(const std::string& address) {
    Handle handle = nullptr;
    Memory memory;
    if (!call("nvmlDeviceGetHandleByPciBusId_v2", address.c_str(), &handle) ||
        !call("nvmlDeviceGetMemoryInfo", handle, &memory))
        return std::nullopt;
    return static_cast<int64_t>(memory.free);
}

}  // namespace layerlane::cuda::nvml
