#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>

#include "core/base/error.h"
#include "core/base/platform/child_process.h"
#include "core/base/strings.h"

namespace layerlane {

std::filesystem::path ownProgram() {
    return std::filesystem::read_symlink("/proc/self/exe");
}

ChildProcess::ChildProcess(const std::filesystem::path& program, const std::vector<std::string>& arguments) {
    std::vector<std::string> words{program};
    words.insert(words.end(), arguments.begin(), arguments.end());
    std::vector<char*> pointers(words.size() + 1);
    for (size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();

    std::array output{-1, -1};
    std::array errors{-1, -1};
    int failure =
        ::pipe2(output.data(), O_CLOEXEC) == 0 && ::pipe2(errors.data(), O_CLOEXEC) == 0 ? 0 : errno;
    pid_t child = 0;
    if (failure == 0) {
        posix_spawn_file_actions_t streams;
        ::posix_spawn_file_actions_init(&streams);
        ::posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        ::posix_spawn_file_actions_adddup2(&streams, output[1], STDOUT_FILENO);
        ::posix_spawn_file_actions_adddup2(&streams, errors[1], STDERR_FILENO);
        failure = ::posix_spawn(&child, program.c_str(), &streams, nullptr, pointers.data(), environ);
        ::posix_spawn_file_actions_destroy(&streams);
    }
    ::close(output[1]);
    ::close(errors[1]);
    if (failure != 0) {
        ::close(output[0]);
        ::close(errors[0]);
        throw Error(
            concat("Cannot start ", program.string(), ": ", std::generic_category().message(failure), "."));
    }
    process_ = child;
    output_ = output[0];
    errors_ = errors[0];
}

ChildProcess::~ChildProcess() {
    if (process_ != 0) ::kill(static_cast<pid_t>(process_), SIGKILL);
    // A process that is stuck in a driver does not die even so, and is not waited for without end.
    for (int tries = 0; tries < 500 && process_ != 0 && !ending(); ++tries)
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    ::close(static_cast<int>(output_));
    ::close(static_cast<int>(errors_));
}

bool ChildProcess::readWaiting(intptr_t pipe, std::string& text) {
    pollfd waiting{static_cast<int>(pipe), POLLIN, 0};
    if (::poll(&waiting, 1, 0) <= 0) return false;
    std::array<char, 4096> piece{};
    const ssize_t count = ::read(waiting.fd, piece.data(), piece.size());
    if (count > 0) text.append(piece.data(), static_cast<size_t>(count));
    return count > 0;
}

std::optional<ChildProcess::Ending> ChildProcess::ending() {
    int status = 0;
    if (::waitpid(static_cast<pid_t>(process_), &status, WNOHANG) == 0) return std::nullopt;
    process_ = 0;
    if (WIFSIGNALED(status)) return Ending{Ending::Kind::Crashed, WTERMSIG(status)};
    return Ending{Ending::Kind::Exited, WEXITSTATUS(status)};
}

}  // namespace layerlane
