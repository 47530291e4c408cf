#include "core/plan/planners/fused_plan.h"

#include <algorithm>
#include <vector>

#include "core/base/log.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

constexpr const char* roomWasMade =
    "Fusing takes more memory than the plan leaves, so some matrices were moved to a slower lane.";
constexpr const char* noRoomToFuse = "The plan fits unfused, but the budgets have no room for fusing.";

/// The matrices, in the order in which they give up their place: last to first, and tied ones at the end,
/// since those free nothing until all have gone.
std::vector<ModuleId> matricesToMove(const Outline& outline) {
    std::vector<ModuleId> matrices;
    for (const bool tied : {false, true}) {
        for (ModuleId id = outline.size(); id-- > 0;) {
            const OutlineModule& module = outline[id];
            if (module.demands.takesRows && !module.tensors.empty() && module.tensors.front().isTied == tied)
                matrices.push_back(id);
        }
    }
    return matrices;
}

/// Moves as many bytes off each lane as it is over its budget. False if there was nothing left to move.
bool relieveFullLanes(Plan& plan, const Outline& outline, const Fit& fit) {
    const Layout layout(outline, plan);
    bool hasMoved = false;
    for (const Lane lane : fit.overBudget()) {
        int64_t excess = fit.lanes().at(lane).total() - fit.lanes().at(lane).budget;
        for (const ModuleId id : matricesToMove(outline)) {
            Placement placement = layout[id];
            if (excess <= 0 || placement.lane != lane || placement.pinned) continue;
            excess -= storedBytes(outline[id], placement);
            placement.lane = (lane.isGpu() ? Lane::cpu() : Lane::disk()).on(lane.host());
            plan.set(outline[id].path, placement);
            hasMoved = true;
        }
    }
    return hasMoved;
}

}  // namespace

FusedPlan FusedPlan::of(const FusedOutline& fused, const Outline& original, const Plan& given,
                        const Machine& machine, const RunShape& shape) {
    const auto judged = [&](Plan whole, const char* change) {
        Layout inMemory = fused.layoutOf(whole);
        Fit judgement(inMemory, machine, shape);
        const bool isChanged = whole != given;
        return FusedPlan{std::move(whole), std::move(inMemory), std::move(judgement),
                         isChanged ? change : ""};
    };
    FusedPlan closest = judged(fused.keepingJointsWhole(given), FusedOutline::jointsMoved);
    if (closest.fit.fits()) return closest;
    FusedPlan moved = judged(fused.keepingJointsWhole(given, Lane::disk()), FusedOutline::jointsMoved);
    if (moved.fit.fits()) return moved;
    if (!Fit(Layout(original, given), machine, shape).fits()) return closest;

    while (relieveFullLanes(moved.plan, original, moved.fit)) {
        moved = judged(fused.keepingJointsWhole(moved.plan), roomWasMade);
        if (moved.fit.fits()) return moved;
    }
    closest.remark = noRoomToFuse;
    return closest;
}

FusedPlan FusedPlan::adopt(const FusedOutline& fused, const Outline& original, const Plan& given,
                           const Machine& machine, const RunShape& shape) {
    FusedPlan taken = of(fused, original, given, machine, shape);
    if (!taken.remark.empty()) warn(taken.remark);
    return taken;
}

}  // namespace layerlane
