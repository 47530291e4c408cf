#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "core/base/platform/console.h"

namespace layerlane {

bool standardOutputIsTerminal() {
    return ::isatty(STDOUT_FILENO) != 0;
}

bool standardErrorIsTerminal() {
    return ::isatty(STDERR_FILENO) != 0;
}

PlainStreams::PlainStreams() = default;

ExclusiveOutput::ExclusiveOutput() : handle_(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) {
    std::signal(SIGPIPE, SIG_IGN);
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
    watcher_ = std::jthread([this](const std::stop_token& stop) { outliveReaderBriefly(stop); });
}

bool ExclusiveOutput::hasReader() const {
    pollfd output{static_cast<int>(handle_), 0, 0};
    return ::poll(&output, 1, 0) <= 0;
}

ExclusiveOutput::~ExclusiveOutput() {
    watcher_ = {};
    std::fflush(stdout);
    ::dup2(static_cast<int>(handle_), STDOUT_FILENO);
    ::close(static_cast<int>(handle_));
}

bool ExclusiveOutput::write(std::string_view bytes) const {
    while (!bytes.empty()) {
        const ssize_t count = ::write(static_cast<int>(handle_), bytes.data(), bytes.size());
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return false;
        bytes.remove_prefix(static_cast<size_t>(count));
    }
    return true;
}

}  // namespace layerlane
