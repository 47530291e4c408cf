#pragma once

#include <string>
#include <string_view>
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

/// Cards of the same part of different layers, placed alike, joined into one.
std::vector<Card> foldCards(const Outline& outline, const std::vector<Card>& cards);

/// The list that a module lies in, and its path below that list's entry: "mlp" of "layers.3.mlp". The
/// innermost list counts, and a module that is in none has itself.
struct PartOfLayer {
    PartOfLayer(const Outline& outline, ModuleId id);

    ModuleId list;
    std::string_view below;
    /// The list's entry.
    ModuleId layer;
};

/// "layers 0, 3, 6–9", "mlp of layers 0–14": for modules in model order that are the same part of their
/// layers.
std::string nameAlike(const Outline& outline, const std::vector<ModuleId>& modules);

}  // namespace layerlane
