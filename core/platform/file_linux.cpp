#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/platform/file.h"

namespace layerlane {
namespace {

constexpr const char* openFiles = "/proc/self/fd/";

int descriptor(intptr_t handle) {
    return static_cast<int>(handle);
}

std::string lastError() {
    return std::generic_category().message(errno);
}

Error writeFailure(const std::filesystem::path& path) {
    return Error{concat("Cannot write ", utf8(path), ": ", lastError(),
                        ". What was there is unchanged; free some space or choose another place.")};
}

/// A model may have more files than the usual soft limit on open ones.
int openToRead(const char* path, int flags) {
    const int handle = ::open(path, O_RDONLY | O_CLOEXEC | flags);
    rlimit limit{};
    if (handle >= 0 || errno != EMFILE || ::getrlimit(RLIMIT_NOFILE, &limit) != 0) return handle;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
    return ::open(path, O_RDONLY | O_CLOEXEC | flags);
}

struct stat statusOf(intptr_t handle) {
    struct stat status{};
    ::fstat(descriptor(handle), &status);
    return status;
}

int64_t modificationTime(const struct stat& status) {
    return status.st_mtim.tv_sec % 1'000'000'000 * 1'000'000'000 + status.st_mtim.tv_nsec;
}

}  // namespace

// O_NONBLOCK keeps a named pipe from hanging the open; regular files ignore it.
InputFile::InputFile(std::filesystem::path path, Watch watch)
    : path_(std::move(path)), handle_(openToRead(path_.c_str(), O_NONBLOCK)) {
    if (handle_ < 0) {
        throw InputError(
            concat("Cannot open ", utf8(path_), ": ", lastError(), ". Check the path and its permissions."));
    }
    const struct stat status = statusOf(handle_);
    if (!S_ISREG(status.st_mode)) {
        ::close(descriptor(handle_));
        throw InputError(concat(utf8(path_), " is not an ordinary file. Check the path."));
    }
    size_ = status.st_size;
    if (watch == Watch::Changes) modified_ = modificationTime(status);
    isKnownDeleted_ = status.st_nlink == 0;
}

InputFile::~InputFile() {
    if (handle_ >= 0) ::close(descriptor(handle_));
    if (directHandle_ >= 0) ::close(descriptor(directHandle_));
}

void InputFile::read(int64_t offset, std::span<std::byte> buffer) const {
    while (!buffer.empty()) {
        const ssize_t count = ::pread(descriptor(handle_), buffer.data(), buffer.size(), offset);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0)
            throw Error(concat("Cannot read ", utf8(path_), ": ", lastError(), ". Check the disk."));
        if (count == 0) {
            throw InputError(concat(utf8(path_), " has become shorter since it was opened. ",
                                    "Restore it, then open the model again."));
        }
        offset += count;
        buffer = buffer.subspan(static_cast<size_t>(count));
    }
    checkUnchanged();
}

// After the read, since a writer stamps the file before its bytes can be seen.
void InputFile::checkUnchanged() const {
    if (!modified_) return;
    const struct stat status = statusOf(handle_);
    if (modificationTime(status) != *modified_ || status.st_size != size_) {
        throw InputError(
            concat(utf8(path_), status.st_size < size_ ? " has become shorter" : " has changed",
                   " since it was opened. Let whatever writes it finish, then open the model again."));
    }
    if (status.st_nlink == 0 && !isKnownDeleted_.exchange(true)) {
        warn(concat(utf8(path_), " has been deleted or replaced since it was opened. ",
                    "Its old contents stay in use until the model is closed."));
    }
}

bool InputFile::readDirect(int64_t offset, std::span<std::byte> buffer) const {
    const int64_t wanted = std::min<int64_t>(std::ssize(buffer), size_ - offset);
    if (handle_ < 0) {
        read(offset, buffer.first(wanted));
        return true;
    }
    // By way of the open handle, since the path may lead to another file by now.
    std::call_once(openedDirect_,
                   [this] { directHandle_ = openToRead(concat(openFiles, handle_).c_str(), O_DIRECT); });
    if (directHandle_ < 0) return false;
    const ssize_t count = ::pread(descriptor(directHandle_), buffer.data(), buffer.size(), offset);
    if (count < 0 && (errno == EINVAL || errno == EOPNOTSUPP)) return false;
    // An ordinary read finishes an interrupted one, or says what is wrong.
    const int64_t done = std::max<int64_t>(count, 0);
    if (done < wanted) read(offset + done, buffer.subspan(done, wanted - done));
    checkUnchanged();
    return true;
}

std::string InputFile::identity() const {
    const struct stat status = statusOf(handle_);
    return concat(status.st_ino, " ", status.st_size, " ", status.st_mtim.tv_sec, ".", status.st_mtim.tv_nsec,
                  " ", status.st_ctim.tv_sec, ".", status.st_ctim.tv_nsec);
}

uint64_t InputFile::volume() const {
    return statusOf(handle_).st_dev;
}

bool InputFile::isDeleted() const {
    return statusOf(handle_).st_nlink == 0;
}

AtomicFile::AtomicFile(const std::filesystem::path& path) : path_(path) {
    // Write through a link rather than over it.
    std::error_code missing;
    if (const auto target = std::filesystem::canonical(path, missing); !missing) path_ = target;

    struct stat old{};
    const bool replacing = ::stat(path_.c_str(), &old) == 0;
    if (replacing && !S_ISREG(old.st_mode)) {
        throw InputError(
            concat("Cannot write ", utf8(path), ": it is not an ordinary file. Choose another name."));
    }
    temporary_ = path_.parent_path() / concat(".layerlane-", std::random_device()(), ".incomplete");
    // Nameless where the system allows, so that a killed download leaves no gigabytes behind.
    if (isFolder(openFiles)) {
        handle_ = ::open(path_.has_parent_path() ? path_.parent_path().c_str() : ".",
                         O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    }
    named_ = handle_ < 0;
    if (named_) handle_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (handle_ < 0) {
        throw InputError(concat("Cannot write ", utf8(path), ": ", lastError(), ". Choose another place."));
    }
    if (replacing) ::fchmod(descriptor(handle_), old.st_mode);
}

AtomicFile::~AtomicFile() {
    ::close(descriptor(handle_));
    if (named_) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
    if (observer_) observer_(bytes);
    size_ += std::ssize(bytes);
    while (!bytes.empty()) {
        const ssize_t count = ::write(descriptor(handle_), bytes.data(), bytes.size());
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) throw writeFailure(path_);
        bytes = bytes.subspan(static_cast<size_t>(count));
    }
}

void AtomicFile::commit() {
    if (::fsync(descriptor(handle_)) != 0) throw writeFailure(path_);
    named_ = named_ || ::linkat(AT_FDCWD, concat(openFiles, handle_).c_str(), AT_FDCWD, temporary_.c_str(),
                                AT_SYMLINK_FOLLOW) == 0;
    if (!named_ || ::rename(temporary_.c_str(), path_.c_str()) != 0) throw writeFailure(path_);
    named_ = false;
}

}  // namespace layerlane
