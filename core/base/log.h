// Public header.
#pragma once

#include <functional>
#include <string>
#include <utility>

namespace layerlane {

using WarningHandler = std::function<void(const std::string&)>;

/// Sends warnings to `handler` instead of standard error, or back there if `handler` is empty. Returns the
/// previous handler. A handler may be called from any thread, though never from two at once, and must not
/// call warn().
WarningHandler setWarningHandler(WarningHandler handler);

/// Sends warnings to a handler while it exists, and then to the one that had them before.
class ScopedWarningHandler {
public:
    explicit ScopedWarningHandler(WarningHandler handler) : outer_(setWarningHandler(std::move(handler))) {}
    ~ScopedWarningHandler() { setWarningHandler(std::move(outer_)); }
    ScopedWarningHandler(const ScopedWarningHandler&) = delete;
    ScopedWarningHandler& operator=(const ScopedWarningHandler&) = delete;

private:
    WarningHandler outer_;
};

/// Gives the user a warning, as a full sentence. Any thread may call it.
void warn(const std::string& message);

}  // namespace layerlane
