#pragma once

#include <vector>

#include "core/engine/batches/run_inputs.h"

namespace layerlane {

/// Everything that one run goes through.
struct RunSchedule {
    /// Never empty, and alike but for their prompts.
    std::vector<RunInputs> batches;
    int64_t warmUps = 0;
    int64_t repeats = 1;
    Routing routing;

    /// The samples, a batch at a time, padded on the left if they are to be continued. A batch that they do
    /// not fill repeats them.
    static RunSchedule fromWorkload(OpenModel& model, const Workload& workload);

    /// With the longest prompt, and with the mean one.
    RunShape largestShape() const;
    RunShape usualShape() const;
};

}  // namespace layerlane
