#include "core/kernels/cuda/compiler.h"

#include <c10/util/ScopeExit.h>

#include <array>
#include <tuple>
#include <vector>

#include "core/base/error.h"
#include "core/base/platform/shared_library.h"
#include "core/base/strings.h"

namespace layerlane::gpu {
namespace {

struct SourceFile {
    const char* path;
    const char* text;
};

// The build writes the files of source/ into this list.
constexpr auto sourceFiles = std::to_array<SourceFile>({
#include "gpu_sources.inc"
});

/// A translation unit that runs the kernel with its variant as a constant.
std::string unitFor(const KernelName& kernel) {
    const Variant& variant = kernel.variant;
    const auto element = [](Element type) { return concat("Element{", static_cast<int>(type), "}, "); };
    return concat("#include \"core/kernels/cuda/source/card.cuh\"\n#include \"core/kernels/cuda/source/",
                  kernel.file, ".h\"\nusing namespace layerlane::gpu;\n",
                  "extern \"C\" __global__ void __launch_bounds__(blockThreads) ", entryPoint, "(const ",
                  kernel.arguments, " call) { runKernel(Variant{", element(variant.values),
                  element(variant.weights), variant.isAligned ? "true, " : "false, ", variant.tokens, ", ",
                  variant.blockColumns, "}, call); }\n");
}

template <typename... Arguments>
int callNvrtc(const SharedLibrary& library, const std::string& name, Arguments... arguments) {
    auto* function = library.find<int(Arguments...)>(name.c_str());
    if (function == nullptr) throw Error(concat("NVRTC has no ", name, "."));
    return function(arguments...);
}

/// NVRTC hands out each of a program's results through two functions, one of which gives the size.
std::string resultOf(const SharedLibrary& library, void* program, const std::string& function) {
    size_t size = 0;
    callNvrtc(library, function + "Size", program, &size);
    std::string bytes(size, '\0');
    callNvrtc(library, function, program, bytes.data());
    return bytes;
}

}  // namespace

std::strong_ordering KernelName::operator<=>(const KernelName& other) const {
    const auto key = [](const KernelName& name) {
        const Variant& own = name.variant;
        return std::tie(own.values, own.weights, own.isAligned, own.tokens, own.blockColumns, name.file);
    };
    return key(*this) <=> key(other);
}

std::string KernelName::describe() const {
    constexpr std::array types{"float32", "bfloat16", "float16", "int8", "FP8"};
    const char* values = types.at(static_cast<size_t>(variant.values));
    const char* weights = types.at(static_cast<size_t>(variant.weights));
    return concat(file, " kernel for ", variant.weights == variant.values ? "" : concat(weights, " and "),
                  values);
}

std::string compile(const std::filesystem::path& nvrtc, const KernelName& kernel, int capability) {
    const SharedLibrary library(nvrtc);
    std::vector<const char*> paths;
    std::vector<const char*> texts;
    for (const SourceFile& file : sourceFiles) {
        paths.push_back(file.path);
        texts.push_back(file.text);
    }
    void* program = nullptr;
    if (callNvrtc(library, "nvrtcCreateProgram", &program, unitFor(kernel).c_str(), "kernel.cu",
                  static_cast<int>(paths.size()), texts.data(), paths.data()) != 0)
        throw Error("NVRTC does not start.");
    const auto destroy = c10::make_scope_exit([&] { callNvrtc(library, "nvrtcDestroyProgram", &program); });

    const std::string architecture = concat("--gpu-architecture=sm_", capability);
    const std::array options{architecture.c_str(), "--std=c++17", "--device-as-default-execution-space"};
    if (callNvrtc(library, "nvrtcCompileProgram", program, static_cast<int>(options.size()),
                  options.data()) != 0) {
        std::string log = resultOf(library, program, "nvrtcGetProgramLog");
        std::erase(log, '\0');
        throw Error(concat("NVRTC does not compile it: ", log));
    }
    return resultOf(library, program, "nvrtcGetCUBIN");
}

}  // namespace layerlane::gpu
