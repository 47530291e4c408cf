#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/plan/layout.h"

namespace layerlane {

/// The settings of the AlignmentHook that a layout calls for on one module. It needs no LibTorch: the
/// dispatcher makes the hook from it, and the window displays it.
struct Alignment {
    Lane runsOn;
    /// The lane of the weights that the hook handles; empty if it handles none, and only moves inputs.
    std::optional<Lane> weights;
    /// Whether the hook also handles the weights of the module's descendants.
    bool coversSubmodules = false;
    /// Whether the output is sent back to the device that the input came from.
    bool returnsOutput = false;
    Precision precision = Precision::Model;
    /// As in Placement, but with their defaults where they change nothing.
    Lane promptOn;
    Packing packing = Packing::Nowhere;
    bool hasStandIn = false;

    /// Whether the weights are fetched for each call and dropped after it.
    bool offloads() const { return weights && weights != runsOn; }
    /// How the hook keeps weights that lie on `lane`.
    Placement placementOn(Lane lane) const {
        return {lane, runsOn, precision, false, {}, promptOn, packing, hasStandIn};
    }
    std::string describe() const;

    bool operator==(const Alignment&) const = default;
};

/// The hook for each module, by ModuleId; empty for modules that need none. A module whose class is in
/// `preloadClasses` gets one hook for its whole subtree. Throws InputError if the layout splits such a
/// module.
std::vector<std::optional<Alignment>> alignmentsFor(const Layout& layout,
                                                    const std::set<std::string>& preloadClasses = {});

}  // namespace layerlane
