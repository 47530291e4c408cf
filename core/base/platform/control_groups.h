#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "core/base/platform/system.h"

// For Linux alone.
namespace layerlane {

/// The first number after `label` at the start of a line of one of the kernel's files.
std::optional<int64_t> kernelFigure(const std::filesystem::path& file, std::string_view label = "");

/// Narrows `memory` to the limits of the control groups that this process is in, and of all above them, in
/// both versions. `root` stands for the root of the file system.
void keepWithinControlGroups(HostMemory& memory, const std::filesystem::path& root = "/");

}  // namespace layerlane
