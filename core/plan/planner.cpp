#include "core/plan/planner.h"

#include <algorithm>
#include <unordered_map>

#include "core/plan/fit.h"
#include "core/plan/layout.h"

namespace layerlane {
namespace {

using LayerGroup = std::vector<ModuleId>;

/// The layers in order, each joined to the first one that it shares a tensor with.
std::vector<LayerGroup> groupTiedLayers(const Outline& outline) {
    std::vector<LayerGroup> groups;
    std::unordered_map<std::string_view, size_t> groupOfStorage;
    for (const ModuleId layer : outline.layers()) {
        size_t group = groups.size();
        for (const ModuleId id : outline.subtree(layer)) {
            for (const OutlineTensor& tensor : outline[id].tensors) {
                group = std::min(group, groupOfStorage.try_emplace(tensor.storage, group).first->second);
            }
        }
        if (group == groups.size()) groups.emplace_back();
        groups[group].push_back(layer);
    }
    return groups;
}

class LaneFiller {
public:
    LaneFiller(const Outline& outline, const Machine& machine, const RunShape& shape)
        : outline_(outline), machine_(machine), shape_(shape), groups_(groupTiedLayers(outline)) {}

    /// `streamTo` is where the CPU and disk lanes run.
    Plan fill(Lane streamTo) const {
        Plan plan{{"", Placement::disk(streamTo)}};
        size_t placed = 0;
        for (const MachineLane& lane : machine_.lanes) {
            if (lane.lane.isDisk()) continue;
            const Placement placement = Placement::on(lane.lane, streamTo);
            const size_t end = lastThatFits(plan, placed, placement);
            plan = withGroups(plan, placed, end, placement);
            placed = end;
        }
        return simplified(plan);
    }

    Fit fitOf(const Plan& plan) const { return {Layout(outline_, plan), machine_, shape_}; }

private:
    Plan withGroups(Plan plan, size_t first, size_t end, Placement placement) const {
        for (size_t group = first; group < end; ++group) {
            for (const ModuleId layer : groups_[group]) plan.assign(outline_[layer].path, placement);
        }
        return plan;
    }

    size_t lastThatFits(const Plan& plan, size_t first, Placement placement) const {
        const auto fits = [&](size_t end) {
            return std::ranges::count(fitOf(withGroups(plan, first, end, placement)).overBudget(),
                                      placement.lane) == 0;
        };
        // Taking everything needs no staging, and taking a large first layer needs less of it, so either may
        // fit where fewer layers do not. The search therefore leans towards more.
        size_t low = first;
        size_t high = groups_.size();
        if (fits(high)) return high;
        while (high - low > 1) {
            const size_t middle = low + (high - low) / 2;
            (fits(middle) ? low : high) = middle;
        }
        return low;
    }

    Plan simplified(const Plan& plan) const {
        const Layout layout(outline_, plan);
        Plan result;
        for (const ModuleId id : layout.uniformParts()) result.set(outline_[id].path, layout[id]);
        return result;
    }

    const Outline& outline_;
    const Machine& machine_;
    RunShape shape_;
    std::vector<LayerGroup> groups_;
};

}  // namespace

Plan fillInOrder(const Outline& outline, const Machine& machine, const RunShape& shape) {
    const LaneFiller filler(outline, machine, shape);
    for (const MachineLane& lane : machine.lanes) {
        if (lane.lane.isDisk()) continue;
        Plan plan = filler.fill(lane.lane);
        if (filler.fitOf(plan).fits()) return plan;
    }
    return {{"", Placement::disk()}};
}

}  // namespace layerlane
