#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace layerlane {

/// The file that this process runs.
std::filesystem::path ownProgram();

/// Another program, with no input and with its output and errors on pipes. It is killed when this goes.
class ChildProcess {
public:
    struct Ending {
        enum class Kind : uint8_t { Exited, Crashed, FellSilent };

        Kind kind = Kind::Exited;
        /// The exit status, or what it crashed with: a signal's number, or a status.
        int code = 0;
        /// The end of what it wrote to standard error.
        std::string lastErrors;
    };

    /// Throws Error if it cannot be started.
    ChildProcess(const std::filesystem::path& program, const std::vector<std::string>& arguments);
    ~ChildProcess();
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;

    /// Passes on each line of its output until it ends, or gives no line for as long as `patience`. Throws
    /// Cancelled on `stop`.
    Ending follow(const std::function<void(std::string_view)>& onLine, std::chrono::milliseconds patience,
                  const std::stop_token& stop = {});

private:
    /// Appends what is waiting in the pipe, and says whether there was anything.
    static bool readWaiting(intptr_t pipe, std::string& text);
    /// Nothing while it runs.
    std::optional<Ending> ending();

    intptr_t process_ = 0;
    intptr_t output_ = -1;
    intptr_t errors_ = -1;
};

}  // namespace layerlane
