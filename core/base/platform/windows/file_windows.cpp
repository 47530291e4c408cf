#include <vector>

#include "core/base/platform/file.h"
#include "core/base/platform/native_file.h"
#include "core/base/platform/windows/win32.h"

namespace layerlane {
namespace {

std::filesystem::path targetOfLink(const std::filesystem::path& path) {
    const std::wstring link = systemPath(path);
    const DWORD attributes = ::GetFileAttributesW(link.c_str());
    if (attributes == INVALID_FILE_ATTRIBUTES || (attributes & FILE_ATTRIBUTE_REPARSE_POINT) == 0)
        return path;
    const win32::OwnedHandle file = win32::openExisting(link, 0);
    const std::wstring target = win32::textFrom([&](wchar_t* buffer, DWORD size) {
        return file ? ::GetFinalPathNameByHandleW(file.get(), buffer, size, 0) : 0;
    });
    return target.empty() ? path : std::filesystem::path(target);
}

/// The file's security descriptor. Empty if there is no such file, or its disk keeps none.
std::vector<std::byte> permissionsOf(const std::wstring& path) {
    DWORD size = 0;
    ::GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
    std::vector<std::byte> descriptor(size);
    if (size == 0 ||
        ::GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, descriptor.data(), size, &size) == FALSE)
        return {};
    return descriptor;
}

bool setDeletedOnClose(intptr_t file, bool isDeleted) {
    FILE_DISPOSITION_INFO disposition{static_cast<BOOLEAN>(isDeleted)};
    return ::SetFileInformationByHandle(win32::handleOf(file), FileDispositionInfo, &disposition,
                                        sizeof disposition) != FALSE;
}

}  // namespace

std::string utf8(const std::filesystem::path& path) {
    return win32::narrowed(path.native());
}

std::filesystem::path pathFromUtf8(std::string_view text) {
    return win32::widened(text);
}

// The prefix lifts the limit of 260 characters whatever the system's settings. It also turns off the tidying
// of slashes and dots, which is therefore done first.
std::filesystem::path systemPath(const std::filesystem::path& path) {
    const std::wstring prefix = LR"(\\?\)";
    if (path.empty() || path.native().starts_with(prefix))
        return std::filesystem::path(path).make_preferred();
    const std::wstring full = win32::textFrom(
        [&](wchar_t* buffer, DWORD size) { return ::GetFullPathNameW(path.c_str(), size, buffer, nullptr); });
    if (full.empty()) return path;
    if (full.starts_with(prefix) || full.starts_with(LR"(\\.\)")) return full;
    return full.starts_with(LR"(\\)") ? prefix + L"UNC" + full.substr(1) : prefix + full;
}

AtomicFile::AtomicFile(const std::filesystem::path& path) : path_(targetOfLink(path)) {
    const std::filesystem::path target = systemPath(path_);
    const DWORD attributes = ::GetFileAttributesW(target.c_str());
    const DWORD old = attributes == INVALID_FILE_ATTRIBUTES ? 0 : attributes;
    if ((old & FILE_ATTRIBUTE_DIRECTORY) != 0 || !native::isPlainName(path_.filename()))
        refuse(path, "it is not an ordinary file. Choose another name.");
    if ((old & FILE_ATTRIBUTE_READONLY) != 0) refuse(path, "it is read-only. Choose another name.");

    temporary_ = temporaryBeside(target);
    std::vector<std::byte> permissions = permissionsOf(target);
    SECURITY_ATTRIBUTES security{sizeof security, permissions.empty() ? nullptr : permissions.data(), FALSE};
    handle_ = win32::numberOf(::CreateFileW(temporary_.c_str(), GENERIC_WRITE | DELETE, win32::shareAll,
                                            &security, CREATE_NEW, old & FILE_ATTRIBUTE_HIDDEN, nullptr));
    if (handle_ == native::none) refuse(path, native::lastError() + ". Choose another place.");
    // So that a killed download leaves no gigabytes behind.
    named_ = !setDeletedOnClose(handle_, true);
}

bool AtomicFile::takeTemporaryName() {
    return setDeletedOnClose(handle_, false);
}

}  // namespace layerlane
