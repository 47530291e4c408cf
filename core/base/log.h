// Public header.
#pragma once

#include <functional>
#include <string>

namespace layerlane {

using WarningHandler = std::function<void(const std::string&)>;

/// Sends warnings to `handler` instead of standard error; an empty one restores that. Returns the old one.
WarningHandler setWarningHandler(WarningHandler handler);

void warn(const std::string& message);

}  // namespace layerlane
