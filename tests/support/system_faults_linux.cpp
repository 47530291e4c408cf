#include <sys/resource.h>

#include <csignal>

#include "tests/support/system_faults.h"
#include "tests/support/testing.h"

namespace layerlane::test {

std::optional<std::string> failureOnFullDisk(int64_t bytes, const std::function<void()>& action) {
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit lowered{static_cast<rlim_t>(bytes), usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &lowered);
    std::string message = messageThrownBy<Error>(action);
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);
    return message;
}

void killProcess(int64_t id) {
    ::kill(static_cast<pid_t>(id), SIGKILL);
}

void setSuspended(int64_t id, bool isSuspended) {
    ::kill(static_cast<pid_t>(id), isSuspended ? SIGSTOP : SIGCONT);
}

bool isRunning(int64_t id) {
    return ::kill(static_cast<pid_t>(id), 0) == 0;
}

}  // namespace layerlane::test
