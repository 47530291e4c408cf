#include "core/kernels/cuda/compiler.h"

#include <c10/util/ScopeExit.h>

#include <array>
#include <tuple>
#include <vector>

#include "core/base/encoding_layout.h"
#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/shared_library.h"
#include "core/base/strings.h"

namespace layerlane::gpu {
namespace {

struct SourceFile {
    const char* path;
    const char* text;
};

// The build writes the kernels' source into this file, as the array `sourceFiles`.
#include "gpu_sources.inc"

/// All that tells one variant from another.
auto fieldsOf(const Variant& variant) {
    const Encoding& own = variant.weights;
    return std::tie(variant.values, own.codec, own.dialect, own.scales, own.bits, own.hasZeros,
                    own.hasGroupIndex, own.hasGlobalScale, own.groupOutputs, own.groupInputs,
                    variant.isAligned, variant.atOnce, variant.rowsAreInputs, variant.keyThreads);
}

/// A translation unit that runs the kernel with its variant as a constant.
std::string unitFor(const KernelName& kernel) {
    const Variant& variant = kernel.variant;
    const Encoding& own = variant.weights;
    const auto number = [](auto field) { return concat("{", static_cast<int>(field), "}, "); };
    const std::string encoding =
        concat("Encoding{Codec", number(own.codec), "Dialect", number(own.dialect), "ScaleType",
               number(own.scales), number(own.bits), number(own.hasZeros), number(own.hasGroupIndex),
               number(own.hasGlobalScale), number(own.groupOutputs), number(own.groupInputs), "}, ");
    return concat("#include \"core/kernels/cuda/source/card.cuh\"\n#include \"core/kernels/cuda/source/",
                  "kernels.h\"\nusing namespace layerlane;\nusing namespace layerlane::gpu;\n",
                  "extern \"C\" __global__ void __launch_bounds__(blockThreads) ", entryPoint, "(const ",
                  kernel.arguments, " call) { runKernel(Variant{Codec", number(variant.values), encoding,
                  number(variant.isAligned), number(variant.atOnce), number(variant.rowsAreInputs),
                  number(variant.keyThreads), "}, call); }\n");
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
    const std::strong_ordering order = fieldsOf(variant) <=> fieldsOf(other.variant);
    return order != std::strong_ordering::equal ? order : arguments <=> other.arguments;
}

std::string KernelName::describe() const {
    const bool differ = variant.weights && variant.weights.codec != variant.values;
    return concat(title, " kernel for ", differ ? nameOf(variant.weights) + " and " : "",
                  nameOf(Encoding{variant.values}));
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
    const std::array options{architecture.c_str(), "--std=c++20", "--device-as-default-execution-space",
                             "--fmad=false"};
    if (callNvrtc(library, "nvrtcCompileProgram", program, static_cast<int>(options.size()),
                  options.data()) != 0) {
        std::string log = resultOf(library, program, "nvrtcGetProgramLog");
        std::erase(log, '\0');
        throw Error(concat("NVRTC does not compile it: ", log));
    }
    return resultOf(library, program, "nvrtcGetCUBIN");
}

std::string compileOnce(const std::filesystem::path& nvrtc, const KernelName& kernel, int capability,
                        const std::filesystem::path& folder) {
    const auto digestOf = [](std::string_view text) {
        return concat(std::hash<std::string_view>()(text), ".");
    };
    std::string recipe = concat(LAYERLANE_VERSION, InputFile(nvrtc).identity(), unitFor(kernel), capability);
    for (const SourceFile& source : sourceFiles) recipe += source.text;
    const std::filesystem::path path = folder / (digestOf(recipe) + "kernel");
    // The driver trusts what it loads, so a file starts with the digest of its code.
    if (isFile(path)) {
        const InputFile file(path, InputFile::Watch::Nothing);
        const std::string stored = file.readString(0, file.size());
        std::string code = stored.substr(stored.find('.') + 1);
        if (stored.starts_with(digestOf(code))) return code;
    }
    std::string code = compile(nvrtc, kernel, capability);
    try {
        createFolder(folder);
        AtomicFile file(path);
        file.write(digestOf(code) + code);
        file.commit();
    } catch (const Error&) {
        return code;  // The next process compiles it again.
    }
    return code;
}

}  // namespace layerlane::gpu
