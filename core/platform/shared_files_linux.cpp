#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/platform/file.h"
#include "core/platform/shared_files.h"

namespace layerlane {

FileLock::FileLock(const std::filesystem::path& path, const std::function<void()>& whileWaiting)
    : handle_(::open(path.c_str(), O_CLOEXEC | (isFolder(path) ? O_RDONLY : O_RDWR | O_CREAT), 0666)) {
    if (handle_ < 0) {
        throw Error(concat("Cannot lock ", utf8(path), ": ", std::generic_category().message(errno),
                           ". Check the folder's permissions."));
    }
    try {
        // A file system that has no locks fails in another way, and is used without.
        while (::flock(static_cast<int>(handle_), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
            whileWaiting();
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
        }
    } catch (...) {
        ::close(static_cast<int>(handle_));
        throw;
    }
}

FileLock::~FileLock() {
    ::close(static_cast<int>(handle_));
}

ResumableFile::ResumableFile(std::filesystem::path path)
    : path_(std::move(path)), handle_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)) {
    if (handle_ < 0) fail();
    size_ = ::lseek(static_cast<int>(handle_), 0, SEEK_END);
}

ResumableFile::~ResumableFile() {
    ::close(static_cast<int>(handle_));
}

void ResumableFile::fail() const {
    throw Error(concat("Cannot write ", utf8(path_), ": ", std::generic_category().message(errno),
                       ". Check the folder's permissions and the free space, then try again."));
}

void ResumableFile::append(std::string_view bytes) {
    while (!bytes.empty()) {
        // At its own offset, so that two writers whom no lock kept apart still write the same file.
        const ssize_t count = ::pwrite(static_cast<int>(handle_), bytes.data(), bytes.size(), size_);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) fail();
        size_ += count;
        bytes.remove_prefix(static_cast<size_t>(count));
    }
}

void ResumableFile::clear() {
    if (::ftruncate(static_cast<int>(handle_), 0) != 0) fail();
    size_ = 0;
}

void ResumableFile::finishAs(const std::filesystem::path& path) {
    if (::fsync(static_cast<int>(handle_)) != 0) fail();
    if (::rename(path_.c_str(), path.c_str()) != 0 && (errno != ENOENT || !isFile(path))) fail();
}

}  // namespace layerlane
