// Linked with the command line, this stands in for the CUDA runtime, NVML and LibTorch's CUDA half, so that
// the code in core/device/cuda runs without a card. Its cards are simulated GPUs under CUDA's own device
// type. tests/support/stand_in_cuda.h says how a test describes the machine.

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <ATen/ATen.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/library.h>

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <set>
#include <string_view>

#include "core/base/json.h"
#include "core/base/platform/system.h"
#include "core/base/units.h"
#include "core/device/simulated/backend.h"

namespace layerlane::test {
namespace {

using simulated::Runtime;

constexpr int64_t cardBytes = gibibyte;

const Json& machine() {
    static const Json described =
        parseJson(environmentVariable("LAYERLANE_STAND_IN_CUDA").value_or(""), "The stand-in");
    return described;
}

const Json& card(size_t index) {
    return machine().at("cards").at(index);
}

int cardCount() {
    return static_cast<int>(machine().at("cards").size());
}

GpuBackend* cards = nullptr;

std::set<int>& contexts() {
    static std::set<int> opened;
    return opened;
}

/// As the first call that needs a context does. Tests look for this line.
int openContext() {
    const int index = c10::impl::VirtualGuardImpl(c10::kCUDA).getDevice().index();
    if (contexts().insert(index).second)
        std::cerr << "stand-in: a context is opened on card " << index << '\n';
    return index;
}

void copyText(const std::string& text, char* buffer, size_t size) {
    std::snprintf(buffer, size, "%s", text.c_str());
}

class StandInHooks final : public at::CUDAHooksInterface {
public:
    void init() const override {}
    bool hasCUDA() const override { return true; }
    bool isAvailable() const override { return true; }
    bool isPinnedPtr(const void* data) const override { return Runtime::Handle()->isPinned(data); }
    bool hasPrimaryContext(c10::DeviceIndex index) const override {
        const Runtime::Handle runtime;
        return contexts().contains(index) || runtime->memory.at(index).current > 0 ||
               (index == 0 && runtime->hostWaits > 0);
    }
    /// The flags of PyTorch's own build.
    std::string showConfig() const override {
        return "  - NVCC architecture flags: "
               "-gencode;arch=compute_75,code=sm_75;-gencode;arch=compute_80,code=sm_80;"
               "-gencode;arch=compute_86,code=sm_86;-gencode;arch=compute_90,code=sm_90;"
               "-gencode;arch=compute_100,code=sm_100;-gencode;arch=compute_120,code=sm_120\n";
    }
};

/// Takes the place of the table of tokens. It fails fatally if it finds the file, which it deletes.
at::Tensor embeddingThatMayFail(const at::Tensor& table, const at::Tensor& ids, int64_t /*padding*/,
                                bool /*scales*/, bool /*isSparse*/) {
    if (std::filesystem::remove(machine().at("fails_while_there_is").get<std::string>()))
        Runtime::Handle()->fatalError = "an illegal memory access was encountered";
    return table.index_select(0, ids.flatten()).unflatten(0, ids.sizes());
}

/// LibTorch copies for CUDA by itself, where it asks other devices to.
at::Tensor& copyOnCard(at::Tensor& target, const at::Tensor& source, bool nonBlocking) {
    if (target.is_meta()) return target;
    at::_copy_from(source.expand_as(target), target, nonBlocking);
    return target;
}

void loadCudaHalf() {
    at::CUDAHooksRegistry()->Register("CUDAHooks",
                                      [](at::CUDAHooksArgs) { return std::make_unique<StandInHooks>(); });
    simulated::deviceType = c10::kCUDA;
    cards = &simulated::start(std::vector(cardCount(), cardBytes));
    Runtime::Handle()->faults = {.dropsWaits = machine().value("drops_waits", false),
                                 .blockGrowth = machine().value("block_growth", 1)};
    static auto* const library =
        new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, __LINE__);
    library->impl("copy_", &copyOnCard);
    if (!machine().contains("fails_while_there_is")) return;
    library->impl("embedding", &embeddingThatMayFail);
}

}  // namespace
}  // namespace layerlane::test

// These have the names and parameters of the functions that they stand in for.
// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier,misc-use-internal-linkage)
using namespace layerlane::test;
extern "C" {

void* __real_dlopen(const char* file, int mode);

void* __wrap_dlopen(const char* file, int mode) {
    const std::string_view name = file;
    if (name.ends_with("libtorch_cuda.so")) {
        if (!machine().value("has_libraries", true))
            return __real_dlopen("libcublas-that-is-absent.so", mode);
        loadCudaHalf();
    }
    return __real_dlopen(nullptr, mode);
}

cudaError_t cudaDriverGetVersion(int* driverVersion) {
    *driverVersion = machine().at("cuda");
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
    *count = cardCount();
    return machine().at("cuda") < CUDART_VERSION / 1000 * 1000 ? cudaErrorInsufficientDriver : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
    *prop = {};
    copyText(card(device).at("name"), prop->name, sizeof(prop->name));
    prop->major = card(device).at("capability").get<int>() / 10;
    prop->minor = card(device).at("capability").get<int>() % 10;
    prop->totalGlobalMem = cardBytes;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attr*/, int /*device*/) {
    *value = 1;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* pciBusId, int len, int device) {
    copyText(std::to_string(device), pciBusId, len);
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
    const layerlane::simulated::DeviceMemory memory = Runtime::Handle()->memory.at(openContext());
    *free = memory.usable - memory.current;
    *total = memory.capacity;
    return cudaSuccess;
}

cudaError_t cudaHostRegister(void* ptr, size_t size, unsigned /*flags*/) {
    openContext();
    return cards->pin(ptr, size) ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaHostUnregister(void* ptr) {
    cards->unpin(ptr);
    return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
    const std::string error = cards->fatalError();
    return error.empty()                             ? cudaSuccess
           : error.starts_with("device-side assert") ? cudaErrorAssert
                                                     : cudaErrorIllegalAddress;
}

cudaError_t cudaGetLastError() {
    return cudaSuccess;
}

int nvmlInit_v2() {
    return 0;
}

int nvmlSystemGetDriverVersion(char* version, unsigned length) {
    copyText(machine().at("driver"), version, length);
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
    *count = cardCount();
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** handle) {
    *handle = const_cast<layerlane::Json*>(&card(index));
    return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** handle) {
    return nvmlDeviceGetHandleByIndex_v2(std::stoi(address), handle);
}

int nvmlDeviceGetName(void* handle, char* name, unsigned length) {
    copyText(static_cast<const layerlane::Json*>(handle)->at("name"), name, length);
    return 0;
}

int nvmlDeviceGetCudaComputeCapability(void* handle, int* major, int* minor) {
    const int capability = static_cast<const layerlane::Json*>(handle)->at("capability");
    *major = capability / 10;
    *minor = capability % 10;
    return 0;
}

/// Total, free and used.
int nvmlDeviceGetMemoryInfo(void* /*handle*/, uint64_t* memory) {
    std::ranges::copy(std::array<uint64_t, 3>{cardBytes, cardBytes, 0}, memory);
    return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier,misc-use-internal-linkage)
