#pragma once

#include <string>
#include <vector>

#include "core/plan/cost/module_cost.h"
#include "core/plan/cost/module_times.h"
#include "core/plan/cost/staging.h"
#include "core/plan/layout.h"

namespace layerlane {

/// The predicted times of one pass through the model: that of the prompt, or of one generated token.
struct PredictedPass {
    /// The pass's bottleneck: the resource that is busy for longest. The disk counts only if it holds the
    /// pass up.
    struct Limit {
        enum class Kind : uint8_t { Bandwidth, Arithmetic, Overhead, Copying, Reading, Network };

        Kind kind = Kind::Bandwidth;
        Lane lane;

        /// A phrase such as "the CPU's memory bandwidth" or "copying to GPU 0".
        std::string describe() const;
    };

    /// `staging` is that of the layout. It is not used if there are several computers, each with its own.
    static PredictedPass of(const Layout& layout, const Machine& machine, StepShape step,
                            const Staging& staging);

    /// Times by ModuleId. Each includes the module's children.
    std::vector<ModuleTimes> modules;
    Limit limit;
    /// The bytes that the pass reads from the disk lane.
    int64_t diskBytes = 0;
    /// How much less the pass takes than its modules, since computers work on different chunks at once.
    double overlapSeconds = 0;

    double seconds() const { return modules[rootModule].total() - overlapSeconds; }
};

}  // namespace layerlane
