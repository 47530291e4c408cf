#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plan/machine/machine.h"
#include "core/plan/model/outline.h"
#include "core/plan/plan.h"

namespace layerlane {

/// A plan worked out for every module of an outline. A module without tensors of its own runs where its
/// first tensor does, or else where its parent does. The outline must outlive it.
class Layout {
public:
    /// Refuses a plan that names an unknown module or leaves a tensor without a place. `source` names the
    /// plan in those errors.
    Layout(const Outline& outline, const Plan& plan, const std::string& source = "The plan");

    /// From a placement for each module, of which those of modules without tensors are ignored.
    static Layout of(const Outline& outline, std::vector<Placement> placements);

    /// The shortest plan that gives this layout.
    Plan toPlan() const;

    const std::vector<Placement>& placements() const { return placements_; }
    const Outline& outline() const { return *outline_; }
    const Placement& operator[](ModuleId id) const { return placements_[id]; }

    /// Whether all tensors below the module are placed alike.
    bool isUniform(ModuleId id) const { return uniform_[id]; }
    /// The lane of all tensors below the module, unless they are on several.
    std::optional<Lane> laneOf(ModuleId id) const;
    /// That lane as files spell it, or "mixed".
    std::string laneKeyOf(ModuleId id) const;
    /// The largest uniform subtrees that hold tensors, in order, and split modules with tensors of their own.
    std::vector<ModuleId> uniformParts() const;

    bool placesAlike(const Layout& other) const { return placements_ == other.placements_; }
    bool usesGpus() const;

    /// Refuses a layout that needs a GPU which the machine lacks.
    void requireLanes(const Machine& machine) const;

private:
    Layout() = default;
    void placeModulesWithoutTensors(const Plan& plan);

    const Outline* outline_ = nullptr;
    std::string source_;
    std::vector<Placement> placements_;
    std::vector<bool> uniform_;
};

/// The plan with everything that it puts on missing GPUs moved to the CPU.
Plan withoutMissingGpus(const Plan& plan, const Machine& machine);

/// The plan with the modules moved to `lane`. On the CPU and disk lanes each part keeps running where it did.
Plan movedToLane(const Plan& plan, const Layout& layout, const std::vector<ModuleId>& modules, Lane lane);

/// The plan with the modules' CPU- and disk-lane parts running on `device`.
Plan runningOn(const Plan& plan, const Layout& layout, const std::vector<ModuleId>& modules, Lane device);

/// The plan with the modules, or those of their parts that are on one lane, kept in that precision.
Plan storedAs(const Plan& plan, const Layout& layout, const std::vector<ModuleId>& modules,
              Precision precision, std::optional<Lane> onlyOn = {});

Plan withPins(const Plan& plan, const Layout& layout, const std::vector<ModuleId>& modules, bool pinned);

}  // namespace layerlane
