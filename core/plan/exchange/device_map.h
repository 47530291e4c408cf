#pragma once

#include "core/base/json_view.h"
#include "core/plan/layout.h"

namespace layerlane {

/// Converts accelerate's device map to a plan. As in accelerate, "cpu" and "disk" entries run on the first
/// GPU that the map names, or on the CPU if it names none. Keys may use any of the namings that MapReading
/// understands. Throws InputError for an unknown key, or a tensor without a place.
Plan planFromDeviceMap(const JsonView& map, const Outline& outline);

/// The same, from JSON or a Python dict. `source` names the text in errors.
Plan readDeviceMap(std::string_view text, const std::string& source, const Outline& outline);

/// Writes the layout's lanes as a device map whose keys cover the model and do not overlap. A map cannot say
/// where modules run, or in what precision.
Json toDeviceMap(const Layout& layout);

}  // namespace layerlane
