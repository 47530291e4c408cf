#include "core/plan/planners/planner.h"

#include "core/base/enum_names.h"
#include "core/plan/planners/accelerate_planner.h"
#include "core/plan/planners/fastest.h"
#include "core/plan/planners/llama_cpp_planner.h"
#include "core/plan/planners/speedup_choice.h"
#include "core/plan/planners/spreading.h"
#include "core/plan/speedup_edits.h"

namespace layerlane {
namespace {

/// The earlier plan, with the caches as the request wants them. accelerate can only leave a cache as it is.
Layout startingLayout(const Outline& outline, const PlanRequest& request, const Machine& machine) {
    std::vector<Placement> placements = request.earlier.entries().empty()
                                            ? std::vector<Placement>(outline.size())
                                            : Layout(outline, request.earlier).placements();
    for (Placement& placement : placements) {
        CachePlacement& cache = placement.cache;
        cache = {request.cacheInRam.value_or(placement.pinned && cache.isInRam),
                 request.cachePrecision.value_or(cache.precision)};
        if (request.forAccelerate) cache = {};
        if (placement.host().isHere() || machine.links.contains(placement.host())) continue;
        placement = placement.at({});
        placement.pinned = false;
    }
    return Layout::of(outline, std::move(placements));
}

Layout placeForAnotherTool(const Layout& earlier, const Machine& machine, PlanRequest request,
                           bool isForLlamaCpp) {
    request.fitShape.speedups = request.timeShape.speedups = Speedups::none();
    if (isForLlamaCpp) return placeForLlamaCpp(earlier, machine, request);
    if (request.strategy != Strategy::Fastest)
        return placeAsAccelerate(earlier, machine, request.strategy, request.precisions);
    request.fitShape.chunkTokens = request.timeShape.chunkTokens = 0;
    return placeFastest(earlier, machine, request);
}

}  // namespace

std::optional<Strategy> parseStrategy(std::string_view name) {
    return enumNamed<Strategy>(strategyNames, name);
}

Plan makePlan(const Outline& outline, const Machine& computers, const PlanRequest& request) {
    const bool spreads = !computers.links.empty() && request.strategy == Strategy::Fastest &&
                         !request.forAccelerate && whyOnOneHost(outline).empty();
    const Machine machine = spreads ? computers : computers.of({});
    const Layout earlier = startingLayout(outline, request, machine);
    if (spreads) return spreadFastest(earlier, machine, request).toPlan();
    // Nothing but llama.cpp runs a decoder in a GGUF that is not built in.
    const bool isOnlyForLlamaCpp = outline.naming() == Naming::Gguf && outline.find("blk");
    const bool isForLlamaCpp = request.strategy == Strategy::LlamaCpp ||
                               (request.strategy == Strategy::Fastest && isOnlyForLlamaCpp);
    if (request.strategy == Strategy::Fastest && !isForLlamaCpp && !request.forAccelerate)
        return placeFastestWithSpeedups(earlier, machine, request).toPlan();
    // The plan counts on no speed-up, but Layerlane may still use them when it runs it.
    const Speedups& choices = request.fitShape.speedups;
    return withSpeedups(placeForAnotherTool(withSpeedups(earlier, Packing::Nowhere, false), machine, request,
                                            isForLlamaCpp),
                        usualPackingFor(choices.pack), choices.draft == DraftChoice::Self)
        .toPlan();
}

}  // namespace layerlane
