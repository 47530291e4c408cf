#pragma once

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace layerlane {

/// The variable's value, unless it is unset or empty.
std::optional<std::string> environmentVariable(const char* name);

/// Where this user's programs keep their caches.
std::filesystem::path userCacheFolder();
/// LAYERLANE_CACHE, or Layerlane's folder among those.
std::filesystem::path ownCacheFolder();

/// The date and time here and now.
std::tm localTime();

/// As in "6.1.0-18-amd64".
std::string kernelRelease();
/// What to warn of on that kernel, if anything.
std::optional<std::string> kernelWarning(const std::string& release);

struct HostMemory {
    int64_t total = 0;
    int64_t available = 0;
};

/// RAM, within the limit of the container if there is one.
HostMemory hostMemory();

/// How much of this process the system has moved out of RAM.
int64_t swappedBytes();

/// Null if the memory cannot be had.
void* allocateAligned(size_t bytes, size_t alignment);
void freeAligned(void* memory);
/// From now on, large blocks go back to the system when freed. A heap that kept them would hold more RAM than
/// a budget allows.
void returnLargeBlocksWhenFreed();
/// Hands freed memory back to the system.
void trimHeap();

/// Loads a shared library that lies beside the one holding `neighbour`, for good. Throws on failure.
/// `name` has no prefix or suffix: "torch_cuda".
void loadLibraryBeside(const void* neighbour, std::string_view name);

}  // namespace layerlane
