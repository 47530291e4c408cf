#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/native_file.h"
#include "core/base/platform/shared_library.h"
#include "core/base/platform/windows/win32.h"
#include "core/base/strings.h"

namespace layerlane {

// The flags have a library's own libraries sought in its folder, and no search reaches the current one.
SharedLibrary::SharedLibrary(const std::filesystem::path& file)
    : handle_(::LoadLibraryExW(std::filesystem::path(file).make_preferred().c_str(), nullptr,
                               file.is_absolute()
                                   ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS
                                   : LOAD_LIBRARY_SEARCH_SYSTEM32)) {
    if (handle_ != nullptr) return;
    const std::string cause = native::lastError();
    throw Error(concat(utf8(file), isFile(file) ? " or a library that it needs: " : ": ", cause));
}

void* SharedLibrary::addressOf(const char* name) const {
    return reinterpret_cast<void*>(::GetProcAddress(static_cast<HMODULE>(handle_), name));
}

std::filesystem::path libraryHolding(const void* address) {
    // Left null, it stands for the program.
    HMODULE holder = nullptr;
    ::GetModuleHandleExW(
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
        static_cast<const wchar_t*>(address), &holder);
    return win32::textFrom(
        [&](wchar_t* buffer, DWORD size) { return ::GetModuleFileNameW(holder, buffer, size); });
}

}  // namespace layerlane
