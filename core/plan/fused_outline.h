#pragma once

#include <optional>
#include <vector>

#include "core/plan/layout.h"
#include "core/plan/model/fused_joint.h"

namespace layerlane {

/// A model's modules once it is fused. Plans are written in the original modules' names, and this translates
/// them.
struct FusedOutline {
    static constexpr const char* jointsMoved =
        "The plan separates projections that fusing makes one, so those were placed together, on a lane no "
        "faster than their slowest.";

    Outline modules;
    std::vector<FusedJoint> joints;

    /// Where `plan` separates parts that are now one, puts them all on the slowest of their lanes, or on
    /// `lane` of their computer.
    Plan keepingJointsWhole(Plan plan, std::optional<Lane> lane = {}) const;
    /// A plan that keeps the joints whole, in the fused modules' names.
    Plan translate(const Plan& whole) const;
    /// The same, worked out for every fused module. This object must outlive it.
    Layout layoutOf(const Plan& whole) const { return {modules, translate(whole)}; }

    Json toJson() const;
    static FusedOutline fromJson(const JsonView& view);
};

}  // namespace layerlane
