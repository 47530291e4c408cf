#include "core/base/platform/windows/win32.h"

namespace layerlane::win32 {

std::wstring widened(std::string_view text) {
    // No text has more UTF-16 units than UTF-8 bytes.
    std::wstring wide(text.size(), L'\0');
    const int size = static_cast<int>(text.size());
    if (size > 0) wide.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
    return wide;
}

std::string narrowed(std::wstring_view text) {
    constexpr int mostBytesPerUnit = 3;
    std::string narrow(text.size() * mostBytesPerUnit, '\0');
    if (const int size = static_cast<int>(text.size()); size > 0) {
        narrow.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), size, narrow.data(),
                                            size * mostBytesPerUnit, nullptr, nullptr));
    }
    return narrow;
}

std::wstring textFrom(const std::function<DWORD(wchar_t*, DWORD)>& query) {
    for (std::wstring text(MAX_PATH, L'\0');; text.resize(text.size() * 2)) {
        const DWORD length = query(text.data(), static_cast<DWORD>(text.size()));
        if (length < text.size()) return text.substr(0, length);
    }
}

void Closer::operator()(HANDLE handle) const {
    const DWORD error = ::GetLastError();
    ::CloseHandle(handle);
    ::SetLastError(error);
}

OwnedHandle openExisting(const std::wstring& path, DWORD access) {
    HANDLE file = ::CreateFileW(path.c_str(), access, shareAll, nullptr, OPEN_EXISTING,
                                FILE_FLAG_BACKUP_SEMANTICS, nullptr);
    return OwnedHandle(file == INVALID_HANDLE_VALUE ? nullptr : file);
}

int64_t transferAt(HANDLE file, int64_t offset, const std::function<BOOL(OVERLAPPED*)>& start) {
    const OwnedHandle finished(::CreateEventW(nullptr, TRUE, FALSE, nullptr));
    if (!finished) return -1;
    OVERLAPPED transfer{};
    transfer.Offset = static_cast<DWORD>(offset);
    transfer.OffsetHigh = static_cast<DWORD>(offset >> 32);
    transfer.hEvent = finished.get();
    DWORD count = 0;
    const bool isDone = (start(&transfer) != FALSE || ::GetLastError() == ERROR_IO_PENDING) &&
                        ::GetOverlappedResult(file, &transfer, &count, TRUE) != FALSE;
    if (isDone) return count;
    return ::GetLastError() == ERROR_HANDLE_EOF ? 0 : -1;
}

}  // namespace layerlane::win32
