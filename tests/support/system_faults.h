#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

// What goes wrong around a program, brought about in each system's own way.
namespace layerlane::test {

/// The message of the Error that `action` throws while writes past `bytes` of a file fail, as they do on a
/// full disk. Empty, with `action` not run, on a system that has no such limit.
std::optional<std::string> failureOnFullDisk(int64_t bytes, const std::function<void()>& action);

/// As the system does when it has run out of memory.
void killProcess(int64_t id);
void setSuspended(int64_t id, bool isSuspended);
bool isRunning(int64_t id);

}  // namespace layerlane::test
