#include "core/plan/planners/planner.h"

#include "core/base/enum_names.h"
#include "core/plan/planners/accelerate_planner.h"
#include "core/plan/planners/fastest.h"
#include "core/plan/planners/llama_cpp_planner.h"

namespace layerlane {
namespace {

/// The earlier plan, with the caches as the request wants them. accelerate can only leave a cache as it is.
Layout startingLayout(const Outline& outline, const PlanRequest& request) {
    std::vector<Placement> placements = request.earlier.entries().empty()
                                            ? std::vector<Placement>(outline.size())
                                            : Layout(outline, request.earlier).placements();
    for (Placement& placement : placements) {
        CachePlacement& cache = placement.cache;
        cache = {request.cacheInRam.value_or(placement.pinned && cache.isInRam),
                 request.cachePrecision.value_or(cache.precision)};
        if (request.forAccelerate) cache = {};
    }
    return Layout::of(outline, std::move(placements));
}

}  // namespace

std::optional<Strategy> parseStrategy(std::string_view name) {
    return enumNamed<Strategy>(strategyNames, name);
}

Plan makePlan(const Outline& outline, const Machine& machine, const PlanRequest& request) {
    const Layout earlier = startingLayout(outline, request);
    // Nothing but llama.cpp runs a decoder in a GGUF that is not built in.
    const bool isOnlyForLlamaCpp = outline.naming() == Naming::Gguf && outline.find("blk");
    if (request.strategy == Strategy::LlamaCpp ||
        (request.strategy == Strategy::Fastest && isOnlyForLlamaCpp))
        return placeForLlamaCpp(earlier, machine, request).toPlan();
    if (request.strategy != Strategy::Fastest)
        return placeAsAccelerate(earlier, machine, request.strategy, request.precisions).toPlan();
    PlanRequest own = request;
    if (request.forAccelerate) own.fitShape.chunkTokens = own.timeShape.chunkTokens = 0;
    return placeFastest(earlier, machine, own).toPlan();
}

}  // namespace layerlane
