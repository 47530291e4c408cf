#pragma once

#include <windows.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

// Windows's own conventions, for the files of this folder.
namespace layerlane::win32 {

/// What cannot be converted becomes U+FFFD.
std::wstring widened(std::string_view text);
std::string narrowed(std::wstring_view text);

/// The text from one of the many functions that answer too small a buffer with the size that they need. Empty
/// on failure.
std::wstring textFrom(const std::function<DWORD(wchar_t* buffer, DWORD size)>& query);

inline HANDLE handleOf(intptr_t handle) {
    return reinterpret_cast<HANDLE>(handle);  // NOLINT(performance-no-int-to-ptr)
}

inline intptr_t numberOf(HANDLE handle) {
    return reinterpret_cast<intptr_t>(handle);
}

/// Leaves the last error as it is.
struct Closer {
    void operator()(HANDLE handle) const;
};
using OwnedHandle = std::unique_ptr<void, Closer>;

/// As on Linux, others may read, write, rename and delete a file that we have open.
constexpr DWORD shareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

/// Opens a file or folder that exists. Null on failure.
OwnedHandle openExisting(const std::wstring& path, DWORD access);

/// Waits for the ReadFile or WriteFile that `start` calls, on an event of its own so that several threads can
/// share `file`. The count of bytes, or -1.
int64_t transferAt(HANDLE file, int64_t offset, const std::function<BOOL(OVERLAPPED*)>& start);

/// The most for one call: a count has 32 bits, and network drives refuse far less.
constexpr size_t largestTransfer = size_t{32} << 20;

}  // namespace layerlane::win32
