#include "core/base/platform/child_process.h"

#include <algorithm>
#include <thread>

#include "core/base/error.h"

namespace layerlane {

ChildProcess::Ending ChildProcess::follow(const std::function<void(std::string_view)>& onLine,
                                          std::chrono::milliseconds patience, const std::stop_token& stop) {
    constexpr size_t keptErrorBytes = 600;
    constexpr std::chrono::milliseconds pause(10);
    std::string output;
    std::string errors;
    std::optional<Ending> ended;
    for (auto lastLine = std::chrono::steady_clock::now();;) {
        if (stop.stop_requested()) throw Cancelled();
        // Asked before the pipes are read, so that they are read once more after it has ended.
        if (!ended) ended = ending();
        const bool hadOutput = readWaiting(output_, output);
        const bool hadErrors = readWaiting(errors_, errors);
        errors.erase(0, errors.size() - std::min(errors.size(), keptErrorBytes));
        for (size_t end = output.find('\n'); end != std::string::npos; end = output.find('\n')) {
            onLine(std::string_view(output).substr(0, end));
            output.erase(0, end + 1);
            lastLine = std::chrono::steady_clock::now();
        }
        if (ended && !hadOutput && !hadErrors) return {ended->kind, ended->code, errors};
        if (std::chrono::steady_clock::now() - lastLine > patience)
            return {Ending::Kind::FellSilent, 0, errors};
        if (!hadOutput && !hadErrors) std::this_thread::sleep_for(pause);
    }
}

}  // namespace layerlane
