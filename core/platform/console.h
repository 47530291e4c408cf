#pragma once

#include <cstdint>
#include <string_view>

namespace layerlane {

bool standardOutputIsTerminal();
bool standardErrorIsTerminal();

/// Takes standard output for itself and points the process's own at standard error, so that nothing a
/// library prints can mix with what is written here.
class ExclusiveOutput {
public:
    ExclusiveOutput();
    ~ExclusiveOutput();
    ExclusiveOutput(const ExclusiveOutput&) = delete;
    ExclusiveOutput& operator=(const ExclusiveOutput&) = delete;

    /// False if the reader has gone.
    bool write(std::string_view bytes) const;

private:
    intptr_t handle_;
};

}  // namespace layerlane
