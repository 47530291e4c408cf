#pragma once

#include <exception>
#include <string>

namespace layerlane {

struct Failure {
    std::string message;
    /// Whether it has left the process unable to use a GPU again, as a device assert does.
    bool isFatal = false;
};

/// For an error that has ended a job. It asks the GPUs whether they still work.
Failure describeFailure(const std::exception& error);

}  // namespace layerlane
