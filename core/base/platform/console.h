#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <thread>

namespace layerlane {

bool standardOutputIsTerminal();
bool standardErrorIsTerminal();

/// While it exists, the standard streams behave as they do on Linux: a terminal takes UTF-8 and escape
/// sequences, and files and pipes carry bytes unchanged.
class PlainStreams {
public:
    PlainStreams();

private:
    /// Puts the terminal back as it was, if it had to be changed.
    std::shared_ptr<void> restorer_;
};

/// Takes standard output for itself and points the process's own at standard error, so that nothing a
/// library prints can mix with what is written here. Soon after its reader has gone it ends the process,
/// whatever that is waiting for.
class ExclusiveOutput {
public:
    ExclusiveOutput();
    ~ExclusiveOutput();
    ExclusiveOutput(const ExclusiveOutput&) = delete;
    ExclusiveOutput& operator=(const ExclusiveOutput&) = delete;

    /// False if the reader has gone.
    bool write(std::string_view bytes) const;

private:
    void outliveReaderBriefly(const std::stop_token& stop) const;
    bool hasReader() const;

    intptr_t handle_;
    std::jthread watcher_;
};

}  // namespace layerlane
