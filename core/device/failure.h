#pragma once

#include <exception>
#include <string>

namespace layerlane {

struct Failure {
    std::string message;
    /// Whether it has left the process unable to use a GPU again, as a device assert does.
    bool isFatal = false;
};

/// Describes an error that has ended a job. If a GPU has been used, this checks whether it still works, and
/// if not reports that cause instead.
Failure describeFailure(const std::exception& error);

}  // namespace layerlane
