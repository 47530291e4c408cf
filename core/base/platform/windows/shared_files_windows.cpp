#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/native_file.h"
#include "core/base/platform/shared_files.h"
#include "core/base/platform/windows/win32.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

constexpr DWORD lockPauseMilliseconds = 100;

[[noreturn]] void failToLock(const std::filesystem::path& path) {
    const std::string cause = native::lastError();
    throw Error(concat("Cannot lock ", utf8(path), ": ", cause, ". Check the folder's permissions."));
}

/// Locks the first byte, as huggingface_hub does. Null while another has it.
win32::OwnedHandle tryToLockFile(const std::filesystem::path& path) {
    // Not shared for deleting: after that, the next comer would lock a new file of the same name.
    HANDLE opened = ::CreateFileW(systemPath(path).c_str(), GENERIC_READ | GENERIC_WRITE,
                                  FILE_SHARE_READ | FILE_SHARE_WRITE, nullptr, OPEN_ALWAYS, 0, nullptr);
    if (opened == INVALID_HANDLE_VALUE && ::GetLastError() == ERROR_SHARING_VIOLATION) return nullptr;
    if (opened == INVALID_HANDLE_VALUE) failToLock(path);
    win32::OwnedHandle file(opened);
    OVERLAPPED start{};
    // A file system that has no locks fails in another way, and is used without.
    if (::LockFileEx(opened, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &start) == FALSE &&
        ::GetLastError() == ERROR_LOCK_VIOLATION)
        return nullptr;
    return file;
}

/// A folder has no bytes to lock. Its holder is whoever created the event that is named after it.
win32::OwnedHandle tryToLockFolder(const std::filesystem::path& path) {
    const win32::OwnedHandle folder = win32::openExisting(systemPath(path), 0);
    BY_HANDLE_FILE_INFORMATION entry{};
    if (!folder || ::GetFileInformationByHandle(folder.get(), &entry) == FALSE) failToLock(path);
    const std::wstring name = win32::widened(concat("Global\\layerlane-folder-", entry.dwVolumeSerialNumber,
                                                    "-", entry.nFileIndexHigh, "-", entry.nFileIndexLow));
    ::SetLastError(ERROR_SUCCESS);
    win32::OwnedHandle event(::CreateEventW(nullptr, TRUE, FALSE, name.c_str()));
    // Another user's is not ours to open.
    if (::GetLastError() == ERROR_ALREADY_EXISTS || ::GetLastError() == ERROR_ACCESS_DENIED) return nullptr;
    if (!event) failToLock(path);
    return event;
}

}  // namespace

FileLock::FileLock(const std::filesystem::path& path, const std::function<void()>& whileWaiting) {
    const auto tryToLock = isFolder(path) ? tryToLockFolder : tryToLockFile;
    win32::OwnedHandle lock = tryToLock(path);
    for (; !lock; lock = tryToLock(path)) {
        whileWaiting();
        ::Sleep(lockPauseMilliseconds);
    }
    handle_ = win32::numberOf(lock.release());
}

FileLock::~FileLock() {
    native::close(handle_);
}

}  // namespace layerlane
