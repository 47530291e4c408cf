#pragma once

#include <string>
#include <vector>

#include "core/plan/layout.h"

namespace layerlane {

/// Modules that two plans place differently, and each of them alike.
struct Move {
    std::string title;
    std::vector<ModuleId> modules;
    Placement from;
    Placement to;
    int64_t bytes = 0;
};

/// In model order. Pins do not count.
std::vector<Move> movesBetween(const Layout& from, const Layout& to);

/// "Disk", "CPU, streamed to GPU 0, int8".
std::string describePlacement(const Placement& placement);

}  // namespace layerlane
