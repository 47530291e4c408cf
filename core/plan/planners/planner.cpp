#include "core/plan/planners/planner.h"

#include "core/base/enum_names.h"
#include "core/plan/planners/accelerate_planner.h"
#include "core/plan/planners/fastest.h"

namespace layerlane {

std::optional<Strategy> parseStrategy(std::string_view name) {
    return enumNamed<Strategy>(strategyNames, name);
}

Plan makePlan(const Outline& outline, const Machine& machine, const PlanRequest& request) {
    const Layout earlier = request.earlier.entries().empty()
                               ? Layout::of(outline, std::vector<Placement>(outline.size()))
                               : Layout(outline, request.earlier);
    return (request.strategy == Strategy::Fastest
                ? placeFastest(earlier, machine, request)
                : placeAsAccelerate(earlier, machine, request.strategy, request.precisions))
        .toPlan();
}

}  // namespace layerlane
