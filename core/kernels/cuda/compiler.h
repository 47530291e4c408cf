#pragma once

#include <compare>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/kernels/cuda/source/arguments.h"

namespace layerlane::gpu {

/// One of our kernels, in one variant.
struct KernelName {
    /// The file in source/, without its extension, and the type of the kernel's arguments.
    std::string_view file;
    std::string_view arguments;
    Variant variant;

    std::strong_ordering operator<=>(const KernelName& other) const;
    std::string describe() const;
};

/// The name of the function in what compile() gives.
constexpr const char* entryPoint = "layerlaneKernel";

/// Gives machine code for cards of a compute capability, which is 86 for 8.6. `nvrtc` is that library's file.
/// Throws Error, with the compiler's messages, if it fails.
std::string compile(const std::filesystem::path& nvrtc, const KernelName& kernel, int capability);

}  // namespace layerlane::gpu
