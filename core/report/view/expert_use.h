#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/plan/layout.h"
#include "core/plan/model/routing.h"

namespace layerlane {

struct ExpertUse {
    int64_t count = 0;
    /// Of all the choices in its mixture.
    double share = 0;
    /// How many of those choices had to fetch it from a slower lane.
    int64_t misses = 0;
};

/// Zero where the routing has no count for it.
ExpertUse useOf(const Routing& routing, const OutlineModule& expert);
/// For each lane that holds experts.
std::map<Lane, double> shareOfChoicesByLane(const Routing& routing, const Layout& layout);
/// Of the choices of streamed experts, those that a cache served. Nothing if there were none, or it is not
/// known.
std::optional<double> shareOfHits(const Routing& routing, const Layout& layout);
std::string expertUseAsCsv(const Routing& routing, const Layout& layout);

}  // namespace layerlane
