#pragma once

#include <thread>

#include "core/base/progress.h"

namespace layerlane::cli {

/// While it exists, Ctrl+C or a request to terminate asks the work to stop. A second one ends the process as
/// usual.
class Interruption {
public:
    Interruption();
    ~Interruption();
    Interruption(const Interruption&) = delete;
    Interruption& operator=(const Interruption&) = delete;

    const Progress& progress() const { return progress_; }
    /// If a signal came, ends the process by it, so that a script that is running this stops too.
    static void passOn();
    /// The same, unless it was Ctrl+C.
    static void passOnTermination();

private:
    std::stop_source source_;
    Progress progress_{{}, source_.get_token()};
    /// A signal's handler may do no more than set a flag, which this looks at.
    std::jthread watcher_;
};

}  // namespace layerlane::cli
