#pragma once

#include <string>
#include <string_view>

#include "core/base/json.h"

namespace layerlane {

/// Reads a device map as JSON, or as Python prints it or people write it: a dict or an OrderedDict, perhaps
/// assigned to a name or in a line of a log, with either quotes, comments, trailing commas and torch's
/// devices. Nothing is evaluated. `source` names the text in errors.
Json parseDeviceMapText(std::string_view text, const std::string& source);

/// Reads accelerate's max_memory in the same way. Every key and value of the result is text.
Json parseBudgetsDict(std::string_view text, const std::string& source);

}  // namespace layerlane
