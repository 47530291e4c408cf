#include "core/plan/planners/speedup_choice.h"

#include <algorithm>
#include <limits>

#include "core/plan/cost/prediction.h"
#include "core/plan/planners/fastest.h"
#include "core/plan/speedup_edits.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// Each trial is a whole search, which takes too long for a larger model.
constexpr size_t mostModulesForTrials = 5000;
/// Stand-ins take room from the weights themselves, and their gain depends on the text. So they must promise
/// this much.
constexpr double leastGainOfStandIns = 1.15;
/// Making a byte of a stand-in takes as long as so many floating-point operations.
constexpr double operationsPerStandInByte = 400;

class SpeedupChooser {
public:
    SpeedupChooser(const Layout& earlier, const Machine& machine, const PlanRequest& request)
        : earlier_(earlier), machine_(machine), request_(request), choices_(request.fitShape.speedups) {}

    Layout choose() const {
        const Outline& outline = earlier_.outline();
        const bool choosesPacking = choices_.pack == PackChoice::Auto && canPack(outline);
        const bool hasStandIns = choices_.draft == DraftChoice::Self;
        const Packing first =
            choosesPacking && machine_.gpuCount() > 0 ? Packing::InRam : usualPackingFor(choices_.pack);
        Layout best = placed(first, hasStandIns);
        if (choosesPacking) choosePacking(best);
        if (choices_.draft == DraftChoice::Auto && mayDraft(outline, request_.timeShape) &&
            !outline.draft() && outline.size() <= mostModulesForTrials &&
            standInBytes(withSpeedups(best, packingOf(best), true)) > 0)
            takeIfFaster(best, placed(packingOf(best), true), leastGainOfStandIns);
        return best;
    }

private:
    static Packing packingOf(const Layout& layout) { return layout[rootModule].packing; }

    Layout placed(Packing packing, bool hasStandIns) const {
        return placeFastest(withSpeedups(earlier_, packing, hasStandIns), machine_, request_);
    }

    void choosePacking(Layout& best) const {
        const bool hasStandIns = best[rootModule].hasStandIn;
        const auto holdsMatrices = [&](const auto& isSuchAPlace) {
            bool holds = false;
            best.forEachKind(rootModule, [&](ModuleId id, int64_t /*copies*/) {
                const ModuleDemands& demands = best.outline()[id].demands;
                holds = holds || (demands.takesRows && !demands.gathersRows && isSuchAPlace(best[id]));
            });
            return holds;
        };
        if (!holdsMatrices([](const Placement& place) { return !place.lane.isGpu(); })) {
            if (packingOf(best) == Packing::InRam)
                takeIfFaster(best, withSpeedups(best, Packing::OnCpu, hasStandIns), 0);
            return;
        }
        if (best.outline().size() > mostModulesForTrials) return;
        if (machine_.gpuCount() > 0) takeIfFaster(best, placed(Packing::InMemory, hasStandIns), 1.05);
        // Unpacking can cost a slow processor more than the bytes save.
        takeIfFaster(best, withSpeedups(best, Packing::Nowhere, hasStandIns), 1.02);
    }

    /// Infinite if it does not fit.
    double secondsOf(const Layout& layout) const {
        const Fit fit(layout, machine_, request_.fitShape);
        if (!fit.fits()) return std::numeric_limits<double>::infinity();
        return Prediction(layout, machine_, request_.timeShape, &fit).totalSeconds() +
               operationsPerStandInByte * static_cast<double>(standInBytes(layout)) /
                   machine_.ratesOf(Lane::cpu()).operationsPerSecond;
    }

    void takeIfFaster(Layout& best, Layout other, double leastGain) const {
        if (secondsOf(other) * leastGain < secondsOf(best)) best = std::move(other);
    }

    const Layout& earlier_;
    const Machine& machine_;
    const PlanRequest& request_;
    Speedups choices_;
};

}  // namespace

Layout withSpeedups(const Layout& layout, Packing packing, bool hasStandIns) {
    std::vector<Placement> placements = layout.placements();
    for (Placement& placement : placements) {
        placement.packing = packing;
        placement.hasStandIn = hasStandIns;
    }
    return Layout::of(layout.outline(), std::move(placements));
}

Layout placeFastestWithSpeedups(const Layout& earlier, const Machine& machine, const PlanRequest& request) {
    return SpeedupChooser(earlier, machine, request).choose();
}

}  // namespace layerlane
