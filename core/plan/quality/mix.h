#pragma once

#include "core/plan/cost/residence.h"
#include "core/plan/planners/plan_request.h"
#include "core/plan/quality/losses.h"

// Choosing a precision for each matrix, by what it loses. `losses` must suit the model, or InputError is
// thrown.
namespace layerlane {

struct Mix {
    Plan plan;
    /// Of the model's weights, unpacked and without its dormant parts.
    int64_t bytes = 0;
    double loss = 0;
    Residence residence = Residence::DoesNotFit;

    /// A sentence with those figures.
    std::string describe() const;
};

/// The mix that loses least among those of at most so many bytes, placed as `request` asks. Throws InputError
/// if even the smallest is larger.
Mix leastLossWithin(int64_t bytes, const Outline& outline, const Losses& losses, const Machine& machine,
                    const PlanRequest& request);

/// The one that loses least among those that fit on the GPUs, or else in memory. If none does, the smallest.
Mix leastLossInFastMemory(const Outline& outline, const Losses& losses, const Machine& machine,
                          const PlanRequest& request);

}  // namespace layerlane
