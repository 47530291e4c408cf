#include "core/plan/planners/units.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "core/plan/cost/attention_memory.h"
#include "core/plan/cost/fit.h"
#include "core/plan/model/adapter_summary.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// For each module with tensors, the module whose place it takes; perhaps itself.
class Leaders {
public:
    Leaders(const Layout& earlier, bool wholeLayers)
        : earlier_(earlier), outline_(earlier.outline()), leaders_(outline_.size()) {
        std::iota(leaders_.begin(), leaders_.end(), 0);
        followNeighbours();
        followAdaptedLayers();
        followTies(wholeLayers);
        for (const std::vector<ModuleId>& experts : outline_.mixtures()) keepWhole(experts);
        if (wholeLayers) keepWhole(outline_.layers());
    }

    ModuleId operator[](ModuleId id) const {
        while (leaders_[id] != id) id = leaders_[id];
        return id;
    }

private:
    /// What is pinned never follows, and so leads.
    void follow(ModuleId follower, ModuleId leader) {
        follower = (*this)[follower];
        leader = (*this)[leader];
        if (earlier_[follower].pinned) std::swap(follower, leader);
        if (!earlier_[follower].pinned) leaders_[follower] = leader;
    }

    void keepWhole(const std::vector<ModuleId>& modules) {
        for (const ModuleId module : modules) {
            ModuleId first = module;
            while (outline_[first].tensors.empty()) ++first;
            for (ModuleId id = first; id < outline_[module].end; ++id) {
                if (outline_[id].needsPlace()) follow(id, first);
            }
        }
    }

    bool isSmall(ModuleId id) const {
        const OutlineModule& module = outline_[id];
        int64_t ofParent = outline_[module.parent].bytes;
        for (const ModuleId part : outline_.dormantParts()) {
            if (part > module.parent && part < outline_[module.parent].end) ofParent -= outline_[part].bytes;
        }
        return !module.demands.takesRows && module.bytes * 16 < ofParent &&
               std::ranges::all_of(module.tensors,
                                   [](const OutlineTensor& tensor) { return tensor.shape.size() < 2; });
    }

    /// A norm apart from the work around it saves nothing and costs two crossings. In a block it goes with
    /// the first matrix, which decides where the block runs; between layers, with the next.
    void followNeighbours() {
        std::vector<ModuleId> nextLarge(outline_.size() + 1, outline_.size());
        for (ModuleId id = outline_.size(); id-- > 0;)
            nextLarge[id] = !outline_[id].needsPlace() || isSmall(id) ? nextLarge[id + 1] : id;
        for (ModuleId id = 1; id < outline_.size(); ++id) {
            if (!outline_[id].needsPlace() || !isSmall(id) || earlier_[id].pinned) continue;
            const ModuleId parent = outline_[id].parent;
            const ModuleId leader = nextLarge[outline_[parent].role == ModuleRole::Plain ? parent : id];
            if (leader < outline_.size()) follow(id, leader);
        }
    }

    /// An adapter's factors are too small to be worth a crossing of their own.
    void followAdaptedLayers() {
        for (ModuleId id = 1; id < outline_.size(); ++id) {
            if (isAdapterFactor(outline_, id) && !earlier_[id].pinned) follow(id, outline_[id].parent);
        }
    }

    void followTies(bool always) {
        std::unordered_map<std::string_view, ModuleId> owners;
        for (ModuleId id = outline_.size(); id-- > 0;) {
            for (const OutlineTensor& tensor : outline_[id].tensors) {
                if (!tensor.isTied || outline_[id].isDormant) continue;
                const ModuleId last = owners.try_emplace(tensor.storage, id).first->second;
                // A table pinned out of the way need not drag the head after it.
                if (always || !earlier_[id].pinned) follow(id, last);
            }
        }
    }

    const Layout& earlier_;
    const Outline& outline_;
    std::vector<ModuleId> leaders_;
};

/// By module: the cache of the modules that run where it does.
std::vector<int64_t> cacheByFirstTensor(const Layout& earlier, const RunShape& shape) {
    const Outline& outline = earlier.outline();
    std::vector<int64_t> caches(outline.size());
    for (ModuleId id = 0; id < outline.size(); ++id) {
        if (!outline[id].demands.keepsState() || !outline[id].holdsTensors) continue;
        if (hasPlaceableCache(outline[id]) && earlier[id].cache.isInRam) continue;
        ModuleId first = id;
        while (outline[first].tensors.empty()) ++first;
        caches[first] += cacheBytes(outline[id], shape, earlier[id].cache.precision);
    }
    return caches;
}

bool sizesDependOnLanes(const PrecisionRules& precisions, const Outline& outline) {
    return precisions.dependOnLanes() || canPack(outline);
}

Unit unitLedBy(const OutlineModule& leader, ModuleId layer, ModuleId part, const Routing& routing) {
    return {.layer = layer,
            .part = part,
            .isTable = leader.demands.gathersRows,
            .makesLogits = leader.demands.makesLogits,
            .heat = leader.isRouted() ? routing.shareOf(leader) : 0};
}

}  // namespace

Units::Units(const Layout& earlier, const Machine& machine, const PlanRequest& request)
    : outline_(earlier.outline()), precisions_(request.precisions), fixed_(earlier.placements()) {
    const Leaders leaders(earlier, request.forAccelerate);
    std::vector<size_t> unitOf(outline_.size());
    for (const ModuleId layer : outline_.layers()) {
        ModuleId part = layer;
        for (ModuleId id = layer; id < outline_[layer].end; ++id) {
            if (outline_[id].parent == layer) part = id;
            if (!outline_[id].needsPlace() || leaders[id] != id || earlier[id].pinned) continue;
            unitOf[id] = units_.size();
            units_.push_back(unitLedBy(outline_[id], layer, part, request.timeShape.routing));
            units_.back().isOfDraft = outline_[layer].demands.isDraft;
        }
    }
    const bool differsByLane = sizesDependOnLanes(precisions_, outline_);
    const std::vector<int64_t> caches = cacheByFirstTensor(earlier, request.fitShape);
    for (ModuleId id = 0; id < outline_.size(); ++id) {
        if (!outline_[id].needsPlace()) continue;
        const ModuleId leader = leaders[id];
        if (earlier[leader].pinned) {
            fixed_[id] = precisions_.applyTo(fixed_[id].at(earlier[leader]), id);
            firstPinnedGpu_ = std::min(firstPinnedGpu_, fixed_[id].lane);
            continue;
        }
        Unit& unit = units_[unitOf[leader]];
        unit.modules.push_back(id);
        unit.cache += caches[id];
        const auto bytesOn = [&](Lane lane) {
            const auto there = [&](ModuleId module) {
                return precisions_.applyTo(earlier[module].at(Placement::on(lane, Lane::cpu())), module);
            };
            const bool sharesLeaders = id != leader && outline_[id].tensors.front().isTied &&
                                       there(id).precision == there(leader).precision;
            return sharesLeaders ? 0 : storedBytes(outline_[id], there(id));
        };
        unit.bytes += bytesOn(Lane::cpu());
        unit.standIn +=
            standInBytes(outline_[id], precisions_.applyTo(earlier[id].at(Placement::disk()), id));
        for (const MachineLane& lane : machine.lanes) {
            if (lane.lane.isGpu() && differsByLane) unit.bytesOnGpus[lane.lane] += bytesOn(lane.lane);
        }
    }
}

Layout Units::withFixedOnes(const Layout& other) const {
    std::vector<Placement> placements = fixed_;
    for (const Unit& unit : units_) {
        for (const ModuleId id : unit.modules) placements[id] = other[id];
    }
    return Layout::of(outline_, std::move(placements));
}

Layout Units::placed(const std::vector<Placement>& places) const {
    std::vector<Placement> placements = fixed_;
    for (size_t unit = 0; unit < units_.size(); ++unit) {
        for (const ModuleId id : units_[unit].modules)
            placements[id] = precisions_.applyTo(placements[id].at(places[unit]), id);
    }
    return Layout::of(outline_, std::move(placements));
}

}  // namespace layerlane
