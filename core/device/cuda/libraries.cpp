#include "core/device/cuda/libraries.h"

#include <ATen/Context.h>

#include "core/platform/file.h"
#include "core/platform/shared_library.h"

namespace layerlane::cuda {
namespace {

#ifdef _WIN32
constexpr const char* cudaHalf = "torch_cuda.dll";
#else
constexpr const char* cudaHalf = "libtorch_cuda.so";
#endif

/// NVRTC, which compiles some of LibTorch's kernels on first use, loads its built-ins by name alone. It finds
/// them only where the program's own search path happens to lead, or if they are loaded already.
void loadCompilerBuiltIns(const std::filesystem::path& torchFolder) {
    const std::filesystem::path wheels = torchFolder.parent_path().parent_path() / "nvidia";
    for (const std::filesystem::path& folder :
         {torchFolder, wheels / "cu13/lib", wheels / "cuda_nvrtc/lib"}) {
        std::error_code absent;
        for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder, absent)) {
            const std::string name = utf8(file.filename());
            if (name.find("nvrtc-builtins") == std::string::npos || name.find(".alt") != std::string::npos ||
                file.extension() == ".a")
                continue;
            const SharedLibrary builtIns(file);
            return;
        }
    }
}

}  // namespace

void loadLibraries() {
    const std::filesystem::path folder =
        libraryHolding(reinterpret_cast<const void*>(&at::globalContext)).parent_path();
    const SharedLibrary half(folder / cudaHalf);
    loadCompilerBuiltIns(folder);
}

}  // namespace layerlane::cuda
