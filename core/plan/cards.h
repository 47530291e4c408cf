#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/plan/stored_summary.h"

namespace layerlane {

/// What the window draws as one card on a lane: a module, or neighbouring elements of a list that are placed
/// alike. It has nothing to do with graphics cards.
struct Card {
    /// "lm_head", "layers.3.mlp", "layers 0–14".
    std::string title;
    std::vector<ModuleId> modules;
    Placement placement;
    StoredSummary stored;
    /// For a lane that is too narrow for the title: "mlp × 15". Only foldCards() sets it.
    std::string shortTitle;
};

/// The layout's cards, in model order. Layers that are not neighbours in one list never share a card.
std::vector<Card> cardsOf(const Layout& layout);

/// Joins cards that are placed alike and hold the same part of different layers. All experts count as one
/// part, and so do all norms.
std::vector<Card> foldCards(const Outline& outline, const std::vector<Card>& cards);

/// Splits a module's path at the innermost list that contains it. For "layers.3.mlp", `list` is "layers",
/// `layer` is "layers.3", and `below` is "mlp". For a module that is in no list, both ids are its own.
struct PartOfLayer {
    PartOfLayer(const Outline& outline, ModuleId id);
    /// The same, except that a mixture's experts count as a list, so that they can share a card.
    static PartOfLayer ofCard(const Outline& outline, ModuleId id);

    ModuleId list;
    /// A view into the outline, which must outlive it.
    std::string_view below;
    /// The element of `list` that contains the module.
    ModuleId layer;
};

/// One name for several modules, such as "layers 0, 3, 6–9" or "mlp of layers 0–14". They must be in model
/// order, and be the same part of their layers.
std::string nameAlike(const Outline& outline, const std::vector<ModuleId>& modules);

}  // namespace layerlane
