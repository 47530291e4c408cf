#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/base/platform/native_file.h"
#include "core/base/strings.h"

namespace layerlane::native {
namespace {

/// A model may have more files than the usual soft limit on open ones.
int openPastSoftLimit(const char* path, int flags) {
    const int handle = ::open(path, O_RDONLY | O_CLOEXEC | flags);
    rlimit limit{};
    if (handle >= 0 || errno != EMFILE || ::getrlimit(RLIMIT_NOFILE, &limit) != 0) return handle;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
    return ::open(path, O_RDONLY | O_CLOEXEC | flags);
}

struct stat statOf(Handle file) {
    struct stat status{};
    ::fstat(static_cast<int>(file), &status);
    return status;
}

}  // namespace

std::string lastError() {
    return std::generic_category().message(errno);
}

bool wasRefused() {
    return errno == EINVAL || errno == EOPNOTSUPP;
}

bool wasMissing() {
    return errno == ENOENT;
}

Handle openToRead(const std::filesystem::path& path) {
    // O_NONBLOCK keeps a named pipe from hanging the open; regular files ignore it.
    return openPastSoftLimit(path.c_str(), O_NONBLOCK);
}

Handle reopenDirect(Handle file) {
    return openPastSoftLimit(concat("/proc/self/fd/", file).c_str(), O_DIRECT);
}

Handle openToWrite(const std::filesystem::path& path) {
    return ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
}

void close(Handle file) {
    if (file != none) ::close(static_cast<int>(file));
}

Status statusOf(Handle file) {
    const struct stat status = statOf(file);
    return {.isOrdinary = S_ISREG(status.st_mode),
            .isDeleted = status.st_nlink == 0,
            .size = status.st_size,
            .modified = status.st_mtim.tv_sec % 1'000'000'000 * 1'000'000'000 + status.st_mtim.tv_nsec,
            .volume = status.st_dev};
}

std::string identityOf(Handle file) {
    const struct stat status = statOf(file);
    return concat(status.st_ino, " ", status.st_size, " ", status.st_mtim.tv_sec, ".", status.st_mtim.tv_nsec,
                  " ", status.st_ctim.tv_sec, ".", status.st_ctim.tv_nsec);
}

int64_t readAt(Handle file, int64_t offset, std::span<std::byte> buffer) {
    while (true) {
        const ssize_t count = ::pread(static_cast<int>(file), buffer.data(), buffer.size(), offset);
        if (count >= 0 || errno != EINTR) return count;
    }
}

bool writeAt(Handle file, int64_t offset, std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
        const ssize_t count = ::pwrite(static_cast<int>(file), bytes.data(), bytes.size(), offset);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return false;
        offset += count;
        bytes = bytes.subspan(static_cast<size_t>(count));
    }
    return true;
}

bool makeEmpty(Handle file) {
    return ::ftruncate(static_cast<int>(file), 0) == 0;
}

bool flush(Handle file) {
    return ::fsync(static_cast<int>(file)) == 0;
}

bool replace(const std::filesystem::path& from, const std::filesystem::path& to) {
    return ::rename(from.c_str(), to.c_str()) == 0;
}

bool isPlainName(const std::filesystem::path& name) {
    return name != "..";
}

}  // namespace layerlane::native
