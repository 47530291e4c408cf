#pragma once

#include <string>
#include <vector>

#include "core/plan/layout.h"

namespace layerlane {

/// For an outline with a checkpoint's names: complete, non-overlapping keys in the names that transformers
/// has at run time. Adds a note for each lane that had to change. Throws InputError if no map could be right.
Json renamedDeviceMap(const Layout& layout, std::vector<std::string>& notes);

}  // namespace layerlane
