#include "core/base/platform/windows/win32.h"
// After windows.h, which they need.
#include <malloc.h>
#include <psapi.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/native_file.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"

extern "C" __declspec(dllimport) LONG NTAPI RtlGetVersion(OSVERSIONINFOW* version);

namespace layerlane {
namespace {

MEMORYSTATUSEX systemMemory() {
    MEMORYSTATUSEX memory{sizeof memory};
    ::GlobalMemoryStatusEx(&memory);
    return memory;
}

PROCESS_MEMORY_COUNTERS processMemory() {
    PROCESS_MEMORY_COUNTERS memory{sizeof memory};
    ::GetProcessMemoryInfo(::GetCurrentProcess(), &memory, sizeof memory);
    return memory;
}

/// Of the innermost job that this process is in. Zeros if it is in none.
template <typename Facts>
Facts factsOfOwnJob(JOBOBJECTINFOCLASS kind) {
    Facts facts{};
    return ::QueryInformationJobObject(nullptr, kind, &facts, sizeof facts, nullptr) != FALSE ? facts
                                                                                              : Facts{};
}

JOBOBJECT_EXTENDED_LIMIT_INFORMATION limitsOfOwnJob() {
    return factsOfOwnJob<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(JobObjectExtendedLimitInformation);
}

/// Its handle is left for the system to close, which ends whatever is in it.
HANDLE createJobForChildren() {
    // Ours bind the children anyway, but they can only ask about their innermost job.
    const JOBOBJECT_EXTENDED_LIMIT_INFORMATION own = limitsOfOwnJob();
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{.ProcessMemoryLimit = own.ProcessMemoryLimit,
                                                .JobMemoryLimit = own.JobMemoryLimit};
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
        (own.BasicLimitInformation.LimitFlags &
         (JOB_OBJECT_LIMIT_PROCESS_MEMORY | JOB_OBJECT_LIMIT_JOB_MEMORY));
    win32::OwnedHandle job(::CreateJobObjectW(nullptr, nullptr));
    const bool isReady = job && ::SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation,
                                                          &limits, sizeof limits) != FALSE;
    return isReady ? job.release() : nullptr;
}

}  // namespace

std::optional<std::string> environmentVariable(const char* name) {
    const std::wstring value = win32::textFrom([&](wchar_t* buffer, DWORD size) {
        return ::GetEnvironmentVariableW(win32::widened(name).c_str(), buffer, size);
    });
    if (value.empty()) return std::nullopt;
    return win32::narrowed(value);
}

std::filesystem::path userCacheFolder() {
    if (const auto cache = environmentVariable("XDG_CACHE_HOME")) return pathFromUtf8(*cache);
    if (const auto home = environmentVariable("USERPROFILE")) return pathFromUtf8(*home) / ".cache";
    throw Error(
        "Neither USERPROFILE nor XDG_CACHE_HOME is set, so there is no cache folder. Set one of them.");
}

std::filesystem::path ownCacheFolder() {
    if (const auto chosen = environmentVariable("LAYERLANE_CACHE")) return pathFromUtf8(*chosen);
    const auto local = environmentVariable("LOCALAPPDATA");
    return (local ? pathFromUtf8(*local) : userCacheFolder()) / "layerlane";
}

std::tm localTime() {
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    ::localtime_s(&local, &now);
    return local;
}

std::string kernelRelease() {
    // GetVersionEx would answer with what the program's manifest expects.
    OSVERSIONINFOW version{sizeof version};
    if (RtlGetVersion(&version) != 0) return "";
    return concat(version.dwMajorVersion, ".", version.dwMinorVersion, ".", version.dwBuildNumber);
}

std::optional<std::string> kernelWarning(const std::string& release) {
    constexpr int64_t firstBuildWithUtf8 = 18362;
    const std::vector<std::string> parts = split(release, '.');
    if (parts.size() != 3 || parseInteger(parts[2]).value_or(firstBuildWithUtf8) >= firstBuildWithUtf8)
        return std::nullopt;
    return concat("This is Windows ", release,
                  ". Before Windows 10 version 1903, arguments that are not ASCII are misread. Upgrade it.");
}

HostMemory hostMemory() {
    const MEMORYSTATUSEX system = systemMemory();
    // Windows refuses memory that it could not back, however much RAM is free.
    HostMemory memory{static_cast<int64_t>(system.ullTotalPhys),
                      static_cast<int64_t>(std::min(system.ullAvailPhys, system.ullAvailPageFile))};
    const JOBOBJECT_EXTENDED_LIMIT_INFORMATION job = limitsOfOwnJob();
    const auto committed = static_cast<int64_t>(processMemory().PagefileUsage);
    if ((job.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0)
        memory.keepWithin(static_cast<int64_t>(job.ProcessMemoryLimit), committed);
    if ((job.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0) {
        const auto use =
            factsOfOwnJob<JOBOBJECT_LIMIT_VIOLATION_INFORMATION>(JobObjectLimitViolationInformation);
        memory.keepWithin(static_cast<int64_t>(job.JobMemoryLimit),
                          std::max(committed, static_cast<int64_t>(use.JobMemory)));
    }
    return memory;
}

// Windows keeps no such count. What is committed but not resident includes pages never touched and a GPU's
// memory, so it counts only as far as the working set has shrunk, and only while RAM is short.
int64_t swappedBytes() {
    constexpr DWORD shortPercent = 90;
    if (systemMemory().dwMemoryLoad < shortPercent) return 0;
    const PROCESS_MEMORY_COUNTERS memory = processMemory();
    const size_t onceResident = std::min(memory.PagefileUsage, memory.PeakWorkingSetSize);
    return static_cast<int64_t>(onceResident - std::min(onceResident, memory.WorkingSetSize));
}

std::function<int64_t()> workClockOfThisThread() {
    const std::shared_ptr<void> thread(
        ::OpenThread(THREAD_QUERY_LIMITED_INFORMATION, FALSE, ::GetCurrentThreadId()), &::CloseHandle);
    return [thread] {
        ULONG64 cycles = 0;
        ::QueryThreadCycleTime(thread.get(), &cycles);
        return static_cast<int64_t>(cycles);
    };
}

ProcessorUse processorUse() {
    const auto secondsOf = [](const FILETIME& time) {
        return static_cast<double>(uint64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime) * 1e-7;
    };
    FILETIME idle{};
    FILETIME kernel{};
    FILETIME user{};
    if (::GetSystemTimes(&idle, &kernel, &user) == FALSE) return {};
    // The kernel's time includes the idle time.
    const double busy = secondsOf(kernel) + secondsOf(user) - secondsOf(idle);
    FILETIME created{};
    FILETIME ended{};
    if (::GetProcessTimes(::GetCurrentProcess(), &created, &ended, &kernel, &user) == FALSE) return {};
    return {static_cast<int>(std::thread::hardware_concurrency()),
            busy - secondsOf(kernel) - secondsOf(user)};
}

void* allocateAligned(size_t bytes, size_t alignment) {
    return ::_aligned_malloc(bytes, alignment);
}

// Large pages need a privilege that users do not have, and Windows prefetches only pages touched before.
std::jthread faultInAhead(void* /*memory*/, size_t /*bytes*/) {
    return {};
}

void freeAligned(void* memory) {
    ::_aligned_free(memory);
}

// Windows's heap always does, from about a megabyte.
void returnLargeBlocksWhenFreed() {}

void trimHeap() {
    ::_heapmin();
}

bool tieToThisProcess(int64_t childId) {
    static HANDLE job = createJobForChildren();
    const win32::OwnedHandle child(
        ::OpenProcess(PROCESS_SET_QUOTA | PROCESS_TERMINATE, FALSE, static_cast<DWORD>(childId)));
    return job != nullptr && child && ::AssignProcessToJobObject(job, child.get()) != FALSE;
}

void seekNoProgramsInCurrentFolder() {
    ::SetEnvironmentVariableW(L"NoDefaultCurrentDirectoryInExePath", L"1");
}

int outOfMemoryExitCode() {
    return static_cast<int>(STATUS_NO_MEMORY);
}

}  // namespace layerlane
