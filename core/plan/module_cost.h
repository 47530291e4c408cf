#pragma once

#include "core/plan/outline.h"
#include "core/plan/plan.h"
#include "core/plan/rates.h"
#include "core/plan/workload.h"

namespace layerlane {

/// The prompt's pass of a run, or its middle generated token's.
struct PassShape {
    RunShape run;
    bool isPrompt = true;

    /// How many vectors the module is called on.
    double rowsOf(const OutlineModule& module) const {
        const bool allTokens = isPrompt && (!module.demands.makesLogits || run.allLogits);
        return static_cast<double>(run.batch) * static_cast<double>(allTokens ? run.promptTokens : 1);
    }
};

/// What one call of a module takes on the device that it runs on, its children and its waits apart.
struct ModuleCost {
    ModuleCost(const OutlineModule& module, const Placement& placement, const Rates& rates,
               const PassShape& pass);

    /// Each stretch of time is under what holds it up.
    double memorySeconds = 0;
    double arithmeticSeconds = 0;
    double overheadSeconds = 0;
    /// What it would fetch from another lane, in memory and on disk.
    double fetchedBytes = 0;
    double diskBytes = 0;
    double gatheredRows = 0;

    double seconds() const { return memorySeconds + arithmeticSeconds + overheadSeconds; }
};

}  // namespace layerlane
