#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

namespace layerlane {

/// The variable's value, unless it is unset or empty.
std::optional<std::string> environmentVariable(const char* name);

/// XDG_CACHE_HOME or ~/.cache, which is where Hugging Face's libraries look on every system.
std::filesystem::path userCacheFolder();
/// LAYERLANE_CACHE, or Layerlane's folder among this user's caches.
std::filesystem::path ownCacheFolder();

/// The date and time here and now.
std::tm localTime();

/// The operating system's kernel version, such as "6.1.0-18-amd64".
std::string kernelRelease();
/// A warning if runs are known to hang on that kernel version, and otherwise nothing.
std::optional<std::string> kernelWarning(const std::string& release);

struct HostMemory {
    int64_t total = 0;
    int64_t available = 0;

    /// Lowers both figures to respect a memory limit of `limit` bytes, of which `used` are already taken.
    void keepWithin(int64_t limit, int64_t used) {
        total = std::min(total, limit);
        available = std::clamp<int64_t>(limit - std::max<int64_t>(used, 0), 0, available);
    }
};

/// RAM, within the limit of the container or job if there is one.
HostMemory hostMemory();

/// The bytes of this process that the system has swapped out. On Windows, this is an estimate.
int64_t swappedBytes();

struct ProcessorUse {
    /// How many logical processors this process may run on; 0 if the system does not say how busy they are.
    int processors = 0;
    /// The seconds that other programs have had of them. Only differences mean anything.
    double othersSeconds = 0;
};

ProcessorUse processorUse();

/// Gives a function that any thread may call for as long as this one lives. Its value grows whenever this
/// thread runs, and stands still while that is blocked.
std::function<int64_t()> workClockOfThisThread();

/// Null if the memory cannot be had.
void* allocateAligned(size_t bytes, size_t alignment);
void freeAligned(void* memory);
/// Starts a thread that has the system map the pages of a large new block, so that filling the block is
/// faster. Keep the result until the block is filled: destroying it stops the thread.
[[nodiscard]] std::jthread faultInAhead(void* memory, size_t bytes);
/// From now on, large blocks go back to the system when freed. A heap that kept them would hold more RAM than
/// a budget allows.
void returnLargeBlocksWhenFreed();
/// Hands freed memory back to the system.
void trimHeap();

/// Has the system end a child when this process ends, even by a crash. False where it cannot: a child must
/// then notice by its pipes, as with ExclusiveOutput.
bool tieToThisProcess(int64_t childId);

/// From now on, a program that is started by name is not sought in the current folder. Windows would look
/// there before PATH, and opens a document with its folder current.
void seekNoProgramsInCurrentFolder();

/// What a child crashes with when the system has no memory for it: a signal's number, or a status.
int outOfMemoryExitCode();

}  // namespace layerlane
