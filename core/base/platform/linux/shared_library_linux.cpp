#include <dlfcn.h>

#include "core/base/error.h"
#include "core/base/platform/shared_library.h"

namespace layerlane {

SharedLibrary::SharedLibrary(const std::filesystem::path& file)
    : handle_(::dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL)) {
    if (handle_ == nullptr) throw Error(::dlerror());
}

void* SharedLibrary::addressOf(const char* name) const {
    return ::dlsym(handle_, name);
}

std::filesystem::path libraryHolding(const void* address) {
    Dl_info info{};
    return ::dladdr(address, &info) != 0 ? info.dli_fname : "";
}

}  // namespace layerlane
