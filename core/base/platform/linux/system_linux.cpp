#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <span>
#include <sstream>

#include "core/base/error.h"
#include "core/base/platform/control_groups.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

constexpr size_t hugePage = 2 * mebibyte;
constexpr int largeBlock = 256 * kibibyte;

/// Gives the whole huge pages within the block.
std::span<char> preferHugePages(void* memory, size_t bytes) {
    const size_t toBoundary = -reinterpret_cast<uintptr_t>(memory) % hugePage;
    if (bytes < toBoundary + hugePage) return {};
    const std::span pages(static_cast<char*>(memory) + toBoundary,
                          (bytes - toBoundary) / hugePage * hugePage);
    ::madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
    return pages;
}

}  // namespace

std::optional<std::string> environmentVariable(const char* name) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0') return std::nullopt;
    return value;
}

std::filesystem::path userCacheFolder() {
    if (const auto cache = environmentVariable("XDG_CACHE_HOME")) return *cache;
    if (const auto home = environmentVariable("HOME")) return std::filesystem::path(*home) / ".cache";
    throw Error("Neither HOME nor XDG_CACHE_HOME is set, so there is no cache folder. Set one of them.");
}

std::filesystem::path ownCacheFolder() {
    const auto chosen = environmentVariable("LAYERLANE_CACHE");
    return chosen ? std::filesystem::path(*chosen) : userCacheFolder() / "layerlane";
}

std::tm localTime() {
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    ::localtime_r(&now, &local);
    return local;
}

std::string kernelRelease() {
    utsname system{};
    return ::uname(&system) == 0 ? system.release : "";
}

std::optional<std::string> kernelWarning(const std::string& release) {
    const std::vector<std::string> parts =
        split(release.substr(0, release.find_first_not_of("0123456789.")), '.');
    const auto major = parseInteger(parts.front());
    const auto minor = parseInteger(parts.size() > 1 ? parts[1] : "");
    if (!major || !minor || *major > 5 || (*major == 5 && *minor >= 5)) return std::nullopt;
    return concat("This is Linux ", release,
                  ". On kernels older than 5.5, runs can hang. Upgrade it if one does.");
}

HostMemory hostMemory() {
    HostMemory memory{kernelFigure("/proc/meminfo", "MemTotal:").value_or(0) * kibibyte,
                      kernelFigure("/proc/meminfo", "MemAvailable:").value_or(0) * kibibyte};
    keepWithinControlGroups(memory);
    return memory;
}

int64_t swappedBytes() {
    return kernelFigure("/proc/self/status", "VmSwap:").value_or(0) * kibibyte;
}

std::function<int64_t()> workClockOfThisThread() {
    clockid_t clock = 0;
    ::pthread_getcpuclockid(::pthread_self(), &clock);
    return [clock] {
        timespec time{};
        ::clock_gettime(clock, &time);
        return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
    };
}

ProcessorUse processorUse() {
    cpu_set_t allowed;
    if (::sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return {};
    ProcessorUse use;
    int64_t ticks = 0;
    std::ifstream figures("/proc/stat");
    for (std::string line; std::getline(figures, line) && line.starts_with("cpu");) {
        std::istringstream fields(line);
        std::string name;
        int64_t user = 0;
        int64_t nice = 0;
        int64_t system = 0;
        fields >> name >> user >> nice >> system;
        const auto number = parseInteger(name.substr(3));
        if (!number || !CPU_ISSET(*number, &allowed)) continue;
        ++use.processors;
        ticks += user + nice + system;
    }
    use.othersSeconds = static_cast<double>(ticks) / static_cast<double>(::sysconf(_SC_CLK_TCK)) -
                        static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
    return use;
}

void* allocateAligned(size_t bytes, size_t alignment) {
    void* memory = nullptr;
    if (::posix_memalign(&memory, alignment, bytes) != 0) return nullptr;
    preferHugePages(memory, bytes);
    return memory;
}

std::jthread faultInAhead(void* memory, size_t bytes) {
    const std::span<char> pages = preferHugePages(memory, bytes);
    if (pages.empty()) return {};
    return std::jthread([pages](const std::stop_token& stop) {
        for (size_t at = 0; at < pages.size() && !stop.stop_requested(); at += hugePage)
            ::madvise(&pages[at], hugePage, MADV_POPULATE_WRITE);
    });
}

void freeAligned(void* memory) {
    std::free(memory);
}

void returnLargeBlocksWhenFreed() {
    ::mallopt(M_MMAP_THRESHOLD, largeBlock);
    ::mallopt(M_TRIM_THRESHOLD, 16 * largeBlock);
}

void trimHeap() {
    ::malloc_trim(0);
}

bool tieToThisProcess(int64_t /*childId*/) {
    return false;
}

void seekNoProgramsInCurrentFolder() {}

int outOfMemoryExitCode() {
    return SIGKILL;
}

}  // namespace layerlane
