#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/machine/machine.h"
#include "core/plan/model/outline.h"
#include "core/plan/plan.h"

namespace layerlane {

/// A Plan resolved against an Outline, so that every module has its Placement. A module without tensors of
/// its own is placed like the first tensor below it. If there is none, it follows its own entry in the plan,
/// or else its parent. A dormant module stays on the disk, whatever the plan says. A plan need not suit the
/// model's draft, which can be changed without it: what it leaves out of that goes to the CPU. The outline
/// must outlive the layout.
class Layout {
public:
    /// Throws InputError if the plan names an unknown module, leaves a tensor without a place, runs a module
    /// where it cannot run, or gives another computer anything but whole blocks. `source` names the plan in
    /// those messages.
    Layout(const Outline& outline, const Plan& plan, const std::string& source = "The plan");

    /// Makes a layout from one placement for each module. Those of modules without tensors of their own are
    /// ignored, and worked out as above.
    static Layout of(const Outline& outline, std::vector<Placement> placements);

    /// A compact plan for this layout, with an entry for each of uniformParts().
    Plan toPlan() const;

    const std::vector<Placement>& placements() const { return placements_; }
    const Outline& outline() const { return *outline_; }
    const Placement& operator[](ModuleId id) const { return placements_[id]; }

    /// Whether every tensor in the module's subtree has the same Placement.
    bool isUniform(ModuleId id) const { return uniform_[id]; }
    /// The lane that holds every tensor in the module's subtree, or nothing if they are on several lanes.
    std::optional<Lane> laneOf(ModuleId id) const { return sharedLane(id, true); }
    /// The same without its dormant parts, which is what users are shown.
    std::optional<Lane> laneInUse(ModuleId id) const { return sharedLane(id, false); }
    /// The Lane::key() of that, or "mixed".
    std::string laneKeyOf(ModuleId id) const;
    /// The fewest modules whose placements describe the layout, in order: the roots of the largest uniform
    /// subtrees that hold tensors, and any split module that has tensors of its own.
    std::vector<ModuleId> uniformParts() const;

    /// For an expert: how many in a row, itself included, are alike and are placed alike. 1 for any other
    /// module.
    size_t likeInARow(ModuleId id) const;
    /// Calls `visit(id, copies)` for the modules of a subtree that are not dormant. Of a row of like experts
    /// it visits only the first and its parts, which stand for so many copies. Most modules of a large
    /// mixture are in such rows.
    void forEachKind(ModuleId root, const std::function<void(ModuleId, int64_t)>& visit) const;

    /// The layout as a prompt finds it: the modules whose products go to a GPU run there. If `isSent` is
    /// given, only those for which it holds. Nothing if there are none.
    std::optional<Layout> inPrompt(const std::function<bool(ModuleId)>& isSent = {}) const;

    bool placesAlike(const Layout& other) const { return placements_ == other.placements_; }
    /// Whether any module computes on a GPU.
    bool usesGpus() const;

    /// Whether any module is on another computer.
    bool usesOtherHosts() const { return usesOtherHosts_; }

    /// Throws InputError if a module needs a GPU or a computer that `machine` does not have.
    void requireLanes(const Machine& machine) const;

private:
    Layout() = default;
    void placeModulesWithoutTensors(const Plan& plan);
    std::optional<Lane> sharedLane(ModuleId id, bool countsDormant) const;
    void followChildren(ModuleId id);
    void requireWholeBlocks() const;

    const Outline* outline_ = nullptr;
    std::string source_;
    std::vector<Placement> placements_;
    std::vector<bool> uniform_;
    bool usesOtherHosts_ = false;
};

/// Why the model's blocks cannot be on several computers, as a sentence; empty if they can.
std::string whyOnOneHost(const Outline& outline);

/// The device that does the module's products in a prompt.
Lane promptLaneOf(const OutlineModule& module, const Placement& placement);

/// Returns `plan` with the CPU in place of each GPU that `machine` does not have, and this computer in place
/// of each other one.
Plan withoutMissingGpus(const Plan& plan, const Machine& machine);

/// Returns `plan` with `modules` and everything below them moved to `lane`. If that is the CPU or the disk,
/// each part keeps computing where it did. Only whole blocks change computers, so anything else that would
/// have to stays as it is. Here and below, `layout` must be that of `plan`.
Plan movedToLane(const Plan& plan, const Layout& layout, const std::vector<ModuleId>& modules, Lane lane);

/// Why movedToLane() would leave all of `modules` as they are, as a sentence; empty if it would not.
std::string whyCannotMove(const Layout& layout, const std::vector<ModuleId>& modules, Lane lane);

/// Returns `plan` with the CPU- and disk-lane parts of `modules` computing on `device`. If that is the CPU,
/// their prompts' products are done on `promptOn`. A GPU concerns only the parts on its own computer.
Plan runningOn(const Plan& plan, const Layout& layout, const std::vector<ModuleId>& modules, Lane device,
               Lane promptOn = Lane::cpu());

/// Returns `plan` with `modules` stored in `precision`. With `onlyOn`, only their parts on that lane change.
Plan storedAs(const Plan& plan, const Layout& layout, const std::vector<ModuleId>& modules,
              Precision precision, std::optional<Lane> onlyOn = {});

/// Returns `plan` with the caches of the modules that run on `gpu` kept in RAM, or back on that GPU. Without
/// `gpu`, every module changes.
Plan withCacheInRam(const Plan& plan, const Layout& layout, bool isInRam, std::optional<Lane> gpu = {});

/// Returns `plan` with every cache kept in `precision`.
Plan withCacheAs(const Plan& plan, const Layout& layout, CachePrecision precision);

/// Returns `plan` with Placement::pinned set or cleared on `modules` and everything below them.
Plan withPins(const Plan& plan, const Layout& layout, const std::vector<ModuleId>& modules, bool pinned);

}  // namespace layerlane
