#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/shared_files.h"
#include "core/base/strings.h"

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

}  // namespace layerlane
