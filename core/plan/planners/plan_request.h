#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "core/plan/layout.h"
#include "core/plan/model/workload.h"
#include "core/plan/precision_rules.h"

namespace layerlane {

/// How to choose a plan. Fastest minimises the predicted time. The next three copy accelerate's planner,
/// which counts only weights. LlamaCpp plans for that program to run the model.
enum class Strategy : uint8_t { Fastest, Sequential, Balanced, BalancedLow0, LlamaCpp };

constexpr std::array<std::string_view, 5> strategyNames{"fastest", "sequential", "balanced", "balanced_low_0",
                                                        "llama.cpp"};

struct PlanRequest {
    /// The run that the plan must have memory for.
    RunShape fitShape;
    /// The run whose predicted time is minimised.
    RunShape timeShape;
    Strategy strategy = Strategy::Fastest;
    /// For Fastest: keep blocks and tied weights whole, and run offloaded modules where accelerate would.
    bool forAccelerate = false;
    /// The plan to start from, which may be empty. Its stored precisions are kept, and its pinned modules do
    /// not move.
    Plan earlier;
    /// Stored precisions that override those of `earlier`.
    PrecisionRules precisions;
    /// If it is not given, each cache keeps the precision that it has in `earlier`.
    std::optional<CachePrecision> cachePrecision;
    /// Whether the caches of the GPUs' modules are kept in RAM. If it is not given, Fastest chooses.
    std::optional<bool> cacheInRam;

    static PlanRequest of(const Workload& workload) {
        return {workload.plannedShape(), workload.timedShape()};
    }
};

}  // namespace layerlane
