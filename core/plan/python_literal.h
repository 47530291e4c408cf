#pragma once

#include <string>
#include <string_view>

#include "core/base/json.h"

namespace layerlane {

/// Reads a device map as JSON, or as Python prints it or people write it: a dict or an OrderedDict, perhaps
/// assigned to a name, with either quotes, comments, trailing commas and torch's devices. Nothing is
/// evaluated. `source` names the text in errors.
Json parseDeviceMapText(std::string_view text, const std::string& source);

}  // namespace layerlane
