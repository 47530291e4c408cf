#pragma once

#include <compare>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/kernels/cuda/source/arguments.h"

namespace layerlane::gpu {

/// One of our kernels, in one variant.
struct KernelName {
    /// What users are told it is, and the type of its arguments.
    std::string_view title;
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

/// The same, from a file in `folder` if the same compiler has made it from the same source before.
std::string compileOnce(const std::filesystem::path& nvrtc, const KernelName& kernel, int capability,
                        const std::filesystem::path& folder);

}  // namespace layerlane::gpu
