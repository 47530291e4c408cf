#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/plan/layout.h"

namespace layerlane {

/// The alignment hook that a module gets. The dispatcher attaches it and the window describes it.
struct Alignment {
    Lane runsOn;
    /// Where the weights that it covers are kept, if it covers any.
    std::optional<Lane> weights;
    bool coversSubmodules = false;
    bool returnsOutput = false;
    Precision precision = Precision::Model;

    bool offloads() const { return weights && weights != runsOn; }
    std::string describe() const;

    bool operator==(const Alignment&) const = default;
};

/// By module; nothing for those that need no hook. Modules of the `preloadClasses` cover their whole subtree.
std::vector<std::optional<Alignment>> alignmentsFor(const Layout& layout,
                                                    const std::set<std::string>& preloadClasses = {});

}  // namespace layerlane
