#include "core/kernels/cuda/loaded_kernel.h"

#include <c10/util/Exception.h>
#include <c10/util/ScopeExit.h>

#include "core/base/error.h"
#include "core/base/platform/shared_library.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/device/cuda/libraries.h"
#include "core/device/streams.h"

namespace layerlane::gpu {
namespace {

/// The few functions of CUDA's driver that loading and launching need. It comes with the card, so it is not
/// linked.
class DriverCalls {
    template <typename Function>
    Function* find(const char* name) const {
        auto* function = library_.find<Function>(name);
        if (function == nullptr) throw Error(concat("The driver has no ", name, "."));
        return function;
    }

#ifdef _WIN32
    SharedLibrary library_{"nvcuda.dll"};
#else
    SharedLibrary library_{"libcuda.so.1"};
#endif

public:
    using Launch = int(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                       void**, void**);

    int (*describeError)(int, const char**) = find<int(int, const char**)>("cuGetErrorString");
    int (*getDevice)(int*, int) = find<int(int*, int)>("cuDeviceGet");
    int (*getAttribute)(int*, int, int) = find<int(int*, int, int)>("cuDeviceGetAttribute");
    int (*retainContext)(void**, int) = find<int(void**, int)>("cuDevicePrimaryCtxRetain");
    int (*pushContext)(void*) = find<int(void*)>("cuCtxPushCurrent_v2");
    int (*popContext)(void**) = find<int(void**)>("cuCtxPopCurrent_v2");
    int (*loadModule)(void**, const void*) = find<int(void**, const void*)>("cuModuleLoadData");
    int (*getFunction)(void**, void*,
                       const char*) = find<int(void**, void*, const char*)>("cuModuleGetFunction");
    Launch* launch = find<Launch>("cuLaunchKernel");
};

const DriverCalls& driver() {
    static const DriverCalls calls;
    return calls;
}

/// Fails in LibTorch's words, so that a full card and a fatal error are recognised as they are for its
/// kernels.
void require(int status) {
    if (status == 0) return;
    const char* text = nullptr;
    driver().describeError(status, &text);
    TORCH_CHECK(false, "CUDA error: ", text != nullptr ? text : "unknown");
}

/// Makes the context this thread's until the result is destroyed.
auto enter(void* context) {
    require(driver().pushContext(context));
    return c10::make_scope_exit([] {
        void* left = nullptr;
        driver().popContext(&left);
    });
}

int capabilityOf(int device) {
    constexpr int majorAttribute = 75;
    constexpr int minorAttribute = 76;
    int major = 0;
    int minor = 0;
    require(driver().getAttribute(&major, majorAttribute, device));
    require(driver().getAttribute(&minor, minorAttribute, device));
    return 10 * major + minor;
}

}  // namespace

LoadedKernel::LoadedKernel(const KernelName& name, c10::Device card) : card_(card) {
    int device = 0;
    require(driver().getDevice(&device, card.index()));
    const std::string code =
        compileOnce(cuda::compilerLibrary(), name, capabilityOf(device), ownCacheFolder() / "kernels");
    // The primary context is the one that LibTorch uses.
    require(driver().retainContext(&context_, device));
    const auto entered = enter(context_);
    void* module = nullptr;
    require(driver().loadModule(&module, code.data()));
    require(driver().getFunction(&function_, module, entryPoint));
}

void LoadedKernel::operator()(int64_t threads, void* arguments) const {
    const auto blocks = static_cast<unsigned>((threads + blockThreads - 1) / blockThreads);
    void* stream = currentStream(card_).native_handle();
    const auto entered = enter(context_);
    require(driver().launch(function_, blocks, 1, 1, blockThreads, 1, 1, 0, stream, &arguments, nullptr));
}

}  // namespace layerlane::gpu
