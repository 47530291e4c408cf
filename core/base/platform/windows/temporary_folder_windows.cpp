#include "core/base/platform/windows/win32.h"
// After windows.h, which it needs.
#include <sddl.h>

#include <array>
#include <random>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/native_file.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

using LocalMemory = std::unique_ptr<void, decltype(&::LocalFree)>;

/// A security descriptor that admits this user and the system, and nobody else. Null on failure.
LocalMemory privatePermissions() {
    PSECURITY_DESCRIPTOR descriptor = nullptr;
    alignas(TOKEN_USER) std::array<std::byte, sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE> user{};
    DWORD size = static_cast<DWORD>(user.size());
    HANDLE token = nullptr;
    if (::OpenProcessToken(::GetCurrentProcess(), TOKEN_QUERY, &token) == FALSE)
        return {nullptr, &::LocalFree};
    const win32::OwnedHandle ownedToken(token);
    if (wchar_t* id = nullptr;
        ::GetTokenInformation(token, TokenUser, user.data(), size, &size) != FALSE &&
        ::ConvertSidToStringSidW(reinterpret_cast<TOKEN_USER*>(user.data())->User.Sid, &id) != FALSE) {
        const LocalMemory ownedId(id, &::LocalFree);
        const std::wstring rules = L"D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;" + std::wstring(id) + L")";
        ::ConvertStringSecurityDescriptorToSecurityDescriptorW(rules.c_str(), SDDL_REVISION_1, &descriptor,
                                                               nullptr);
    }
    return {descriptor, &::LocalFree};
}

/// Some disks keep an open file's name until it is closed, and so its folder too. Such a file therefore first
/// moves out, to beside `top`.
void removeFile(std::wstring file, const std::wstring& top) {
    const native::Handle alone = win32::numberOf(::CreateFileW(
        file.c_str(), DELETE, 0, nullptr, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT, nullptr));
    const bool isOpen = alone == native::none;
    native::close(alone);
    const std::wstring aside = top + L".removed-" + std::to_wstring(std::random_device()());
    if (isOpen && ::MoveFileExW(file.c_str(), aside.c_str(), 0) != FALSE) file = aside;
    ::DeleteFileW(file.c_str());
}

/// As far as possible, and following no link.
void removeFolder(const std::wstring& folder, const std::wstring& top) {
    WIN32_FIND_DATAW entry{};
    HANDLE search = ::FindFirstFileW((folder + L"\\*").c_str(), &entry);
    if (search == INVALID_HANDLE_VALUE) return;
    do {
        const std::wstring name = entry.cFileName;
        if (name == L"." || name == L"..") continue;
        const std::wstring path = folder + L'\\' + name;
        const auto is = [&](DWORD kind) { return (entry.dwFileAttributes & kind) != 0; };
        if (is(FILE_ATTRIBUTE_READONLY)) ::SetFileAttributesW(path.c_str(), FILE_ATTRIBUTE_NORMAL);
        if (!is(FILE_ATTRIBUTE_DIRECTORY)) {
            removeFile(path, top);
        } else if (is(FILE_ATTRIBUTE_REPARSE_POINT)) {
            ::RemoveDirectoryW(path.c_str());
        } else {
            removeFolder(path, top);
        }
    } while (::FindNextFileW(search, &entry) != FALSE);
    ::FindClose(search);
    ::RemoveDirectoryW(folder.c_str());
}

}  // namespace

TemporaryFolder::TemporaryFolder()
    : TemporaryFolder(
          win32::textFrom([](wchar_t* buffer, DWORD size) { return ::GetTempPathW(size, buffer); })) {}

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) {
    const LocalMemory permissions = privatePermissions();
    SECURITY_ATTRIBUTES security{sizeof security, permissions.get(), FALSE};
    while (permissions) {
        path_ = parent / concat("layerlane-", std::random_device()());
        if (::CreateDirectoryW(systemPath(path_).c_str(), &security) != FALSE) return;
        if (::GetLastError() != ERROR_ALREADY_EXISTS) break;
    }
    const std::string cause = native::lastError();
    throw Error(concat("Cannot create a folder in ", utf8(parent), ": ", cause,
                       ". Set TMP and LAYERLANE_CACHE to folders that you can write to."));
}

TemporaryFolder::~TemporaryFolder() {
    const std::filesystem::path folder = systemPath(path_);
    removeFolder(folder, folder);
}

}  // namespace layerlane
