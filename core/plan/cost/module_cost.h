#pragma once

#include "core/plan/machine/rates.h"
#include "core/plan/model/outline.h"
#include "core/plan/model/workload.h"
#include "core/plan/plan.h"

namespace layerlane {

/// One pass of a run: the prompt's, or that of the token halfway through the generation.
struct PassShape {
    RunShape run;
    bool isPrompt = true;

    /// How the pass uses one module.
    struct Use {
        /// The probability that the module is called, which is between 0 and 1 only for experts.
        double chance = 1;
        /// If it is called, the number of token vectors that it gets, over all sequences.
        double rows = 0;
        /// If it is called, the bytes that are copied when it runs on a different device from its caller.
        double inputBytes = 0;
        double outputBytes = 0;
    };

    Use useOf(const OutlineModule& module) const;
};

/// The expected cost of one module in one pass, on the device where it runs. Its children, and time spent
/// waiting for weights or inputs, are not included.
struct ModuleCost {
    ModuleCost(const Outline& outline, ModuleId id, const Placement& placement, const Rates& rates,
               const PassShape& pass);

    /// Its time, divided by what limits each part of it: memory bandwidth, arithmetic, or the fixed cost of
    /// operators.
    double memorySeconds = 0;
    double arithmeticSeconds = 0;
    double overheadSeconds = 0;
    /// The bytes of weights that it needs fetched if it is streamed: as they are in memory, and as they are
    /// on disk.
    double fetchedBytes = 0;
    double diskBytes = 0;
    /// The rows that it looks up in an embedding table; 0 for any other module.
    double gatheredRows = 0;
    PassShape::Use use;

    double seconds() const { return memorySeconds + arithmeticSeconds + overheadSeconds; }
};

}  // namespace layerlane
