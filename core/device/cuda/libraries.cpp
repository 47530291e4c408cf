#include "core/device/cuda/libraries.h"

#include <ATen/Context.h>

#include <optional>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/shared_library.h"

namespace layerlane::cuda {
namespace {

#ifdef _WIN32
constexpr const char* cudaHalf = "torch_cuda.dll";
#else
constexpr const char* cudaHalf = "libtorch_cuda.so";
#endif

std::filesystem::path torchFolder() {
    return libraryHolding(reinterpret_cast<const void*>(&at::globalContext)).parent_path();
}

/// NVRTC itself or its built-ins, beside LibTorch or in the wheels that came with it.
std::optional<std::filesystem::path> compilerFile(bool wantsBuiltIns) {
    const std::filesystem::path wheels = torchFolder().parent_path().parent_path() / "nvidia";
    for (const std::filesystem::path& folder :
         {torchFolder(), wheels / "cu13/lib", wheels / "cuda_nvrtc/lib"}) {
        std::error_code absent;
        for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder, absent)) {
            const std::string name = utf8(file.filename());
            const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
            if ((name.starts_with("libnvrtc") || name.starts_with("nvrtc")) && (has(".so") || has(".dll")) &&
                !has(".alt") && has("builtins") == wantsBuiltIns)
                return file;
        }
    }
    return std::nullopt;
}

}  // namespace

void loadLibraries() {
    const SharedLibrary half(torchFolder() / cudaHalf);
    // NVRTC loads its built-ins by name alone. It finds them only where the program's own search path happens
    // to lead, or if they are loaded already.
    if (const auto file = compilerFile(/*wantsBuiltIns=*/true)) const SharedLibrary builtIns(*file);
}

std::filesystem::path compilerLibrary() {
    if (const auto file = compilerFile(/*wantsBuiltIns=*/false)) return *file;
    throw Error("NVRTC is not among LibTorch's libraries.");
}

}  // namespace layerlane::cuda
