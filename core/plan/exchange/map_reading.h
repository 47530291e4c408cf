#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/plan/exchange/transformers_names.h"
#include "core/plan/plan.h"

namespace layerlane {

/// One way to understand a device map: its keys against one set of names for the model's tensors.
struct MapReading {
    /// The map's entries, with any wrapper's prefix taken off or the base model's put on.
    Plan entries;
    std::vector<TensorAlias> names;
    /// Whether the map was made for the model without its head, which it then cannot name.
    bool lacksHead = false;

    /// The keys that name nothing, as they were written.
    std::vector<std::string> unknownKeys;
    /// The first of `names` that no entry covers, unless all are covered.
    std::optional<std::string> unplaced;

    bool isSound() const { return unknownKeys.empty() && !unplaced; }

    /// Tries the outline's own names, transformers' present and former ones, and the prefixes of wrappers
    /// such as peft's. Gives the first reading that is sound, or else the one that comes nearest.
    static MapReading best(const Plan& written, const Outline& outline);
};

}  // namespace layerlane
