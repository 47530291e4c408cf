#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <vector>

#include "core/base/platform/file.h"
#include "core/base/platform/native_file.h"
#include "core/base/platform/windows/win32.h"
#include "core/base/strings.h"

namespace layerlane::native {
namespace {

using win32::handleOf;

template <typename Facts>
Facts factsOf(Handle file, FILE_INFO_BY_HANDLE_CLASS kind) {
    Facts facts{};
    ::GetFileInformationByHandleEx(handleOf(file), kind, &facts, sizeof facts);
    return facts;
}

BY_HANDLE_FILE_INFORMATION entryOf(Handle file) {
    BY_HANDLE_FILE_INFORMATION entry{};
    ::GetFileInformationByHandle(handleOf(file), &entry);
    return entry;
}

/// One step even while `to` is open, but only NTFS has it.
bool replaceAsPosixDoes(const std::wstring& from, const std::wstring& to) {
    // FileRenameInfoEx and its flags, which MinGW's headers lack.
    constexpr int renameWithFlags = 22;
    constexpr DWORD replaceEvenIfOpen = 0x1 | 0x2;
    const win32::OwnedHandle file = win32::openExisting(from, DELETE);
    if (!file) return false;
    const size_t nameBytes = to.size() * sizeof(wchar_t);
    std::vector<std::byte> request(sizeof(FILE_RENAME_INFO) + nameBytes);
    std::memcpy(request.data(), &replaceEvenIfOpen, sizeof replaceEvenIfOpen);
    reinterpret_cast<FILE_RENAME_INFO*>(request.data())->FileNameLength = static_cast<DWORD>(nameBytes);
    std::memcpy(&request[offsetof(FILE_RENAME_INFO, FileName)], to.data(), nameBytes);
    return ::SetFileInformationByHandle(file.get(), static_cast<FILE_INFO_BY_HANDLE_CLASS>(renameWithFlags),
                                        request.data(), static_cast<DWORD>(request.size())) != FALSE;
}

bool moveFile(const std::wstring& from, const std::wstring& to, DWORD flags = 0) {
    return ::MoveFileExW(from.c_str(), to.c_str(), flags | MOVEFILE_WRITE_THROUGH) != FALSE;
}

/// Elsewhere an open file cannot be replaced, but it can be renamed. A crash in between leaves both files.
bool replaceInTwoSteps(const std::wstring& from, const std::wstring& to) {
    const std::wstring aside = to + L".replaced-" + std::to_wstring(std::random_device()());
    if (!moveFile(to, aside)) return false;
    if (moveFile(from, to)) {
        ::DeleteFileW(aside.c_str());
        return true;
    }
    const DWORD error = ::GetLastError();
    moveFile(aside, to);
    ::SetLastError(error);
    return false;
}

bool wasInUse() {
    return ::GetLastError() == ERROR_ACCESS_DENIED || ::GetLastError() == ERROR_SHARING_VIOLATION;
}

bool isDeviceName(std::string_view name) {
    const std::string stem = lowered(trimmed(name.substr(0, name.find('.'))));
    constexpr std::array<std::string_view, 6> devices{"aux", "con", "conin$", "conout$", "nul", "prn"};
    if (std::ranges::find(devices, stem) != devices.end()) return true;
    if (!stem.starts_with("com") && !stem.starts_with("lpt")) return false;
    const std::string number = stem.substr(3);
    return (number.size() == 1 && parseInteger(number)) || number == "¹" || number == "²" || number == "³";
}

}  // namespace

std::string lastError() {
    const DWORD code = ::GetLastError();
    std::array<wchar_t, 512> text{};
    const DWORD length = ::FormatMessageW(
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK, nullptr,
        code, 0, text.data(), static_cast<DWORD>(text.size()), nullptr);
    std::string message = win32::narrowed({text.data(), length});
    message.erase(message.find_last_not_of(". \r\n") + 1);
    return message.empty() ? concat("Windows error ", code) : message;
}

bool wasRefused() {
    return ::GetLastError() == ERROR_INVALID_PARAMETER || ::GetLastError() == ERROR_NOT_SUPPORTED;
}

bool wasMissing() {
    return ::GetLastError() == ERROR_FILE_NOT_FOUND || ::GetLastError() == ERROR_PATH_NOT_FOUND;
}

// Overlapped, since Windows would otherwise let only one thread at a time read through the handle. A folder
// opens too, so that it can be named as one.
Handle openToRead(const std::filesystem::path& path) {
    return win32::numberOf(::CreateFileW(systemPath(path).c_str(), GENERIC_READ, win32::shareAll, nullptr,
                                         OPEN_EXISTING, FILE_FLAG_OVERLAPPED | FILE_FLAG_BACKUP_SEMANTICS,
                                         nullptr));
}

Handle reopenDirect(Handle file) {
    const Handle direct = win32::numberOf(::ReOpenFile(handleOf(file), GENERIC_READ, win32::shareAll,
                                                       FILE_FLAG_OVERLAPPED | FILE_FLAG_NO_BUFFERING));
    // Where a file is reopened by its name, as under Wine, another may have taken that name.
    if (direct == none || identityOf(direct) == identityOf(file)) return direct;
    close(direct);
    return none;
}

Handle openToWrite(const std::filesystem::path& path) {
    return win32::numberOf(::CreateFileW(systemPath(path).c_str(), GENERIC_WRITE, win32::shareAll, nullptr,
                                         OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr));
}

void close(Handle file) {
    if (file != none) ::CloseHandle(handleOf(file));
}

Status statusOf(Handle file) {
    if (::GetFileType(handleOf(file)) != FILE_TYPE_DISK) return {};
    const auto standard = factsOf<FILE_STANDARD_INFO>(file, FileStandardInfo);
    const BY_HANDLE_FILE_INFORMATION entry = entryOf(file);
    return {
        .isOrdinary = standard.Directory == FALSE,
        .isDeleted = standard.DeletePending != FALSE || standard.NumberOfLinks == 0,
        .size = standard.EndOfFile.QuadPart,
        .modified = int64_t{entry.ftLastWriteTime.dwHighDateTime} << 32 | entry.ftLastWriteTime.dwLowDateTime,
        .volume = entry.dwVolumeSerialNumber};
}

std::string identityOf(Handle file) {
    const BY_HANDLE_FILE_INFORMATION entry = entryOf(file);
    const auto times = factsOf<FILE_BASIC_INFO>(file, FileBasicInfo);
    return concat(entry.nFileIndexHigh, ".", entry.nFileIndexLow, " ", entry.nFileSizeHigh, ".",
                  entry.nFileSizeLow, " ", times.LastWriteTime.QuadPart, " ", times.ChangeTime.QuadPart);
}

int64_t readAt(Handle file, int64_t offset, std::span<std::byte> buffer) {
    int64_t done = 0;
    while (done < std::ssize(buffer)) {
        const auto piece = static_cast<DWORD>(std::min(buffer.size() - done, win32::largestTransfer));
        const int64_t count = win32::transferAt(handleOf(file), offset + done, [&](OVERLAPPED* transfer) {
            return ::ReadFile(handleOf(file), &buffer[done], piece, nullptr, transfer);
        });
        if (count < 0) return -1;
        done += count;
        // A direct read could not go on from the odd place where the file ends.
        if (count < piece) break;
    }
    return done;
}

bool writeAt(Handle file, int64_t offset, std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
        const auto piece = static_cast<DWORD>(std::min(bytes.size(), win32::largestTransfer));
        const int64_t count = win32::transferAt(handleOf(file), offset, [&](OVERLAPPED* transfer) {
            return ::WriteFile(handleOf(file), bytes.data(), piece, nullptr, transfer);
        });
        if (count <= 0) return false;
        offset += count;
        bytes = bytes.subspan(static_cast<size_t>(count));
    }
    return true;
}

bool makeEmpty(Handle file) {
    FILE_END_OF_FILE_INFO end{};
    return ::SetFileInformationByHandle(handleOf(file), FileEndOfFileInfo, &end, sizeof end) != FALSE;
}

bool flush(Handle file) {
    return ::FlushFileBuffers(handleOf(file)) != FALSE;
}

bool replace(const std::filesystem::path& from, const std::filesystem::path& to) {
    // Virus scanners and indexers hold a new file for a moment.
    constexpr int mostAttempts = 20;
    constexpr DWORD pauseMilliseconds = 50;
    const std::wstring source = systemPath(from);
    const std::wstring target = systemPath(to);
    const bool isOverFile = isFile(to);
    for (int attempt = 1;; ++attempt) {
        if (replaceAsPosixDoes(source, target) || moveFile(source, target, MOVEFILE_REPLACE_EXISTING))
            return true;
        // Another attempt usually finds that a reader has gone, and can still be a single step.
        if (attempt > 1 && wasInUse() && isOverFile && replaceInTwoSteps(source, target)) return true;
        if (!wasInUse() || attempt == mostAttempts) return false;
        ::Sleep(pauseMilliseconds);
    }
}

// Windows drops dots and spaces from the end of a name, and takes what follows a colon for a hidden stream.
bool isPlainName(const std::filesystem::path& name) {
    const std::string text = utf8(name);
    return text == "." || (!text.ends_with('.') && !text.ends_with(' ') &&
                           text.find(':') == std::string::npos && !isDeviceName(text));
}

}  // namespace layerlane::native
