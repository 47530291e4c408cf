#pragma once

#include <string>
#include <vector>

#include "core/plan/layout.h"

namespace layerlane {

/// One module, or a run of neighbours in a list, placed alike: what a lane shows as one card.
struct Card {
    /// "lm_head", "layers.3.mlp", "layers 0–14".
    std::string title;
    std::vector<ModuleId> modules;
    Placement placement;
    int64_t bytes = 0;
};

/// In model order. No card is coarser than a run of layers.
std::vector<Card> cardsOf(const Layout& layout);

}  // namespace layerlane
