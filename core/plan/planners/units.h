#pragma once

#include <map>
#include <vector>

#include "core/plan/planners/plan_request.h"

namespace layerlane {

/// What the planner moves as one: an expert; or a matrix, with the norms beside it and the tables tied to it.
struct Unit {
    std::vector<ModuleId> modules;
    /// The layer that it is in, and the child of that layer.
    ModuleId layer = rootModule;
    ModuleId part = rootModule;
    /// In RAM, and on the GPUs where packing or a precision's rule makes that differ.
    int64_t bytes = 0;
    std::map<Lane, int64_t> bytesOnGpus;
    /// What stays where it runs if it is streamed.
    int64_t standIn = 0;
    /// The KV cache that lives where it runs.
    int64_t cache = 0;
    /// Whether a call needs only a few of its rows.
    bool isTable = false;
    bool makesLogits = false;
    /// For an expert, the part of the tokens that it gets; 0 for anything else.
    double heat = 0;
    bool isOfDraft = false;

    /// Whether every pass reads all of it.
    bool isDense() const { return !isTable && heat == 0; }
};

/// The parts of a model that are free to move, in order.
class Units {
public:
    /// For accelerate, each layer is one unit.
    Units(const Layout& earlier, const Machine& machine, const PlanRequest& request);

    const std::vector<Unit>& all() const { return units_; }
    /// The layout with each unit in its place, and the rest where it is pinned.
    Layout placed(const std::vector<Placement>& places) const;
    /// `other` with the modules that belong to no unit back in their places: those that are pinned, or follow
    /// one.
    Layout withFixedOnes(const Layout& other) const;
    /// The first GPU that something is pinned to, or else the CPU.
    Lane firstPinnedGpu() const { return firstPinnedGpu_; }

private:
    const Outline& outline_;
    const PrecisionRules& precisions_;
    std::vector<Placement> fixed_;
    std::vector<Unit> units_;
    Lane firstPinnedGpu_ = Lane::cpu();
};

}  // namespace layerlane
