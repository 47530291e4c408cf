#pragma once

#include <set>

#include "core/plan/cost/expert_shelves.h"
#include "core/plan/cost/pass.h"
#include "core/plan/machine/rates.h"
#include "core/plan/model/outline.h"
#include "core/plan/model/workload.h"
#include "core/plan/plan.h"

namespace layerlane {

/// The passes of one step of a run: a prompt's chunks, which count as equal, or the token halfway through the
/// generation.
struct StepShape {
    RunShape run;
    /// All of them as one.
    Pass whole;
    int64_t chunks = 1;
    /// The computers whose streamed blocks are fetched once for all chunks.
    std::set<Host> holdsBlocks;
    /// As Fit::cachedExperts().
    std::map<Lane, ExpertCache> cachedExperts;
    /// Whether the step is one of the model's draft, rather than of the model.
    bool isOfDraft = false;

    /// How the step uses one module.
    struct Use {
        /// How many calls of the module are expected. That is a fraction only for experts.
        double calls = 1;
        /// In one call, the number of token vectors that it gets, over all sequences.
        double rows = 0;
        /// In one call, the bytes that are copied when it runs on a different device from its caller.
        double inputBytes = 0;
        double outputBytes = 0;
        /// The probability that it is called at all.
        double chance = calls;
    };

    Use useOf(const OutlineModule& module) const;
};

/// The expected cost of one module in one step, on the device where it runs. Its children, and time spent
/// waiting for weights or inputs, are not included.
struct ModuleCost {
    ModuleCost(const Outline& outline, ModuleId id, const Placement& placement, const Rates& rates,
               const StepShape& step);
    /// That of attending alone, on the lane that holds the module's cache. The constructor leaves it out if
    /// the module runs on another.
    static ModuleCost ofAttending(const OutlineModule& module, const Placement& placement, const Rates& rates,
                                  const StepShape& step);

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
    StepShape::Use use;

    double seconds() const { return memorySeconds + arithmeticSeconds + overheadSeconds; }

private:
    explicit ModuleCost(const StepShape::Use& used) : use(used) {}
    /// Turns the times of one call into those of the step.
    void scale(const Rates& rates, const StepShape& step);
};

}  // namespace layerlane
