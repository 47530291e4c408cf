#pragma once

#include "core/base/json_view.h"
#include "core/plan/layout.h"

namespace layerlane {

/// Reads accelerate's JSON with accelerate's meaning: "cpu" and "disk" entries run on the first GPU that the
/// map names, and on the CPU if it names none. Its keys may be any that MapReading understands.
Plan planFromDeviceMap(const JsonView& map, const Outline& outline);

/// The same, from JSON or a Python dict. `source` names the text in errors.
Plan readDeviceMap(std::string_view text, const std::string& source, const Outline& outline);

/// Complete, non-overlapping module keys. The lanes are the layout's; where things run is accelerate's
/// choice.
Json toDeviceMap(const Layout& layout);

}  // namespace layerlane
