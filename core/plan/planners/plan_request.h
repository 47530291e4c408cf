#pragma once

#include <array>
#include <string_view>

#include "core/plan/layout.h"
#include "core/plan/model/workload.h"
#include "core/plan/precision_rules.h"

namespace layerlane {

/// All but the first place as accelerate's planner does, which counts weights alone.
enum class Strategy : uint8_t { Fastest, Sequential, Balanced, BalancedLow0 };

constexpr std::array<std::string_view, 4> strategyNames{"fastest", "sequential", "balanced",
                                                        "balanced_low_0"};

struct PlanRequest {
    /// The run that must fit, and the run whose time counts.
    RunShape fitShape;
    RunShape timeShape;
    Strategy strategy = Strategy::Fastest;
    /// Keeps blocks and tied weights together, and runs offloaded modules where accelerate would.
    bool forAccelerate = false;
    /// Its stored precisions are kept, and what it pins stays put. It may be empty.
    Plan earlier;
    /// These override its precisions.
    PrecisionRules precisions;

    static PlanRequest of(const Workload& workload) {
        return {workload.plannedShape(), workload.timedShape()};
    }
};

}  // namespace layerlane
