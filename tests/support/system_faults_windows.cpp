#include "core/base/platform/windows/win32.h"
#include "tests/support/system_faults.h"

extern "C" LONG NTAPI NtSuspendProcess(HANDLE process);
extern "C" LONG NTAPI NtResumeProcess(HANDLE process);

namespace layerlane::test {
namespace {

win32::OwnedHandle openProcess(int64_t id, DWORD access) {
    return win32::OwnedHandle(::OpenProcess(access, FALSE, static_cast<DWORD>(id)));
}

}  // namespace

std::optional<std::string> failureOnFullDisk(int64_t /*bytes*/, const std::function<void()>& /*action*/) {
    return std::nullopt;
}

void killProcess(int64_t id) {
    ::TerminateProcess(openProcess(id, PROCESS_TERMINATE).get(), STATUS_NO_MEMORY);
}

void setSuspended(int64_t id, bool isSuspended) {
    (isSuspended ? NtSuspendProcess : NtResumeProcess)(openProcess(id, PROCESS_SUSPEND_RESUME).get());
}

bool isRunning(int64_t id) {
    const win32::OwnedHandle process = openProcess(id, SYNCHRONIZE);
    return process && ::WaitForSingleObject(process.get(), 0) == WAIT_TIMEOUT;
}

}  // namespace layerlane::test
