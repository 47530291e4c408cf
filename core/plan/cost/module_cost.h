#pragma once

#include "core/plan/machine/rates.h"
#include "core/plan/model/outline.h"
#include "core/plan/model/workload.h"
#include "core/plan/plan.h"

namespace layerlane {

/// The prompt's pass of a run, or its middle generated token's.
struct PassShape {
    RunShape run;
    bool isPrompt = true;

    struct Use {
        /// That the module is called at all.
        double chance = 1;
        /// How many vectors it is then called on.
        double rows = 0;
        /// What then crosses, if it runs on another device than its caller.
        double inputBytes = 0;
        double outputBytes = 0;
    };

    Use useOf(const OutlineModule& module) const;
};

/// What a pass is expected to spend on a module where that runs, its children and its waits apart.
struct ModuleCost {
    ModuleCost(const Outline& outline, ModuleId id, const Placement& placement, const Rates& rates,
               const PassShape& pass);

    /// Each stretch of time is under what holds it up.
    double memorySeconds = 0;
    double arithmeticSeconds = 0;
    double overheadSeconds = 0;
    /// What it would fetch from another lane, in memory and on disk.
    double fetchedBytes = 0;
    double diskBytes = 0;
    double gatheredRows = 0;
    PassShape::Use use;

    double seconds() const { return memorySeconds + arithmeticSeconds + overheadSeconds; }
};

}  // namespace layerlane
