#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "core/base/progress.h"
#include "core/report/profile/check_finding.h"

namespace layerlane {

/// What one child process of the GPU check does.
struct CheckPart {
    /// For the child's command line.
    std::string_view name;
    int stage = 0;
    std::string_view stageTitle;
};

/// In order. The last belongs to the full check only.
constexpr std::array<CheckPart, 7> checkParts{{{"card", 1, "Driver, card and libraries"},
                                               {"job", 2, "A split model agrees with the CPU"},
                                               {"lanes", 3, "Resident, pinned and disk weights agree"},
                                               {"memory", 4, "Predicted against reserved memory"},
                                               {"failures", 5, "Recovery"},
                                               {"restart", 5, "Recovery"},
                                               {"speed", 6, "Speed"}}};

struct GpuCheckOptions {
    bool full = false;
    /// Capacities of simulated GPUs, to rehearse the check on in place of the real ones.
    std::vector<int64_t> simulatedGpus;
};

/// Proves the main job on this computer's GPUs, and says whether all went well. Each part runs in a child
/// process, which is this program once more, so that a crash or a hang in the driver is one more finding.
bool checkGpus(const GpuCheckOptions& options, const std::function<void(const CheckFinding&)>& onFinding,
               const Progress& progress = {});

}  // namespace layerlane
