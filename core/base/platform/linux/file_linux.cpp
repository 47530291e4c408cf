#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "core/base/platform/file.h"
#include "core/base/platform/native_file.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

constexpr const char* openFiles = "/proc/self/fd/";

}  // namespace

std::string utf8(const std::filesystem::path& path) {
    return path.native();
}

std::filesystem::path pathFromUtf8(std::string_view text) {
    return text;
}

std::filesystem::path systemPath(const std::filesystem::path& path) {
    return path;
}

AtomicFile::AtomicFile(const std::filesystem::path& path) : path_(path) {
    // Write through a link rather than over it.
    std::error_code missing;
    if (const auto target = std::filesystem::canonical(path, missing); !missing) path_ = target;

    struct stat old{};
    const bool replacing = ::stat(path_.c_str(), &old) == 0;
    if (replacing && !S_ISREG(old.st_mode)) refuse(path, "it is not an ordinary file. Choose another name.");
    temporary_ = temporaryBeside(path_);
    // Nameless where the system allows, so that a killed download leaves no gigabytes behind.
    if (isFolder(openFiles)) {
        handle_ = ::open(path_.has_parent_path() ? path_.parent_path().c_str() : ".",
                         O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    }
    named_ = handle_ < 0;
    if (named_) handle_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (handle_ < 0) refuse(path, native::lastError() + ". Choose another place.");
    if (replacing) ::fchmod(static_cast<int>(handle_), old.st_mode);
}

bool AtomicFile::takeTemporaryName() {
    return ::linkat(AT_FDCWD, concat(openFiles, handle_).c_str(), AT_FDCWD, temporary_.c_str(),
                    AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace layerlane
