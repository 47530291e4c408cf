#include "core/plan/cards.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/base/module_path.h"
#include "core/plan/model/shards.h"

namespace layerlane {
namespace {

bool holdsLikeElements(const OutlineModule& module) {
    return module.role == ModuleRole::List || module.demands.holdsExperts;
}

bool continuesRun(const Layout& layout, const Card& card, ModuleId id) {
    const Outline& outline = layout.outline();
    const ModuleId last = card.modules.back();
    return outline[last].end == id && outline[last].parent == outline[id].parent &&
           (holdsLikeElements(outline[outline[id].parent]) || isShard(outline[id])) && layout.isUniform(id) &&
           card.placement == layout[id];
}

void addCards(const Layout& layout, ModuleId id, std::vector<Card>& cards) {
    const Outline& outline = layout.outline();
    const OutlineModule& module = outline[id];
    if (!module.holdsTensors || module.isDormant) return;
    if (!cards.empty() && continuesRun(layout, cards.back(), id)) {
        Card& run = cards.back();
        run.modules.push_back(id);
        run.stored.add(StoredSummary(layout, id));
    } else if (layout.isUniform(id)) {
        cards.push_back({{}, {id}, layout[id], StoredSummary(layout, id)});
    } else {
        StoredSummary own;
        own.add(module, layout[id]);
        if (own.bytes() > 0) cards.push_back({{}, {id}, layout[id], std::move(own)});
        for (const ModuleId child : module.children) addCards(layout, child, cards);
    }
}

/// The list of layers that a card belongs to, and what it holds of them. Experts and norms have the names
/// that a title gives them.
std::pair<ModuleId, std::string_view> foldOf(const Outline& outline, ModuleId id) {
    const OutlineModule& module = outline[id];
    if (outline[module.parent].demands.holdsExperts)
        return {PartOfLayer(outline, module.parent).list, "experts"};
    const auto part = PartOfLayer::ofCard(outline, id);
    const bool isNorm = !part.below.empty() && module.children.empty() && module.className.ends_with("Norm");
    return {part.list, isNorm ? "norms" : part.below};
}

void nameFoldedCard(const Outline& outline, Card& card) {
    const auto first = PartOfLayer::ofCard(outline, card.modules.front());
    const bool areAlike = std::ranges::all_of(card.modules, [&](ModuleId id) {
        const auto part = PartOfLayer::ofCard(outline, id);
        return part.list == first.list && part.below == first.below;
    });
    if (areAlike) {
        card.title = nameAlike(outline, card.modules);
        const std::string kind =
            first.below.empty() ? outline.shortName(first.list) : std::string(first.below);
        card.shortTitle = card.modules.size() > 1 ? concat(kind, " × ", card.modules.size()) : card.title;
        return;
    }
    std::vector<ModuleId> layers;
    for (const ModuleId id : card.modules) {
        const ModuleId layer = PartOfLayer(outline, outline[id].parent).layer;
        if (layers.empty() || layers.back() != layer) layers.push_back(layer);
    }
    card.shortTitle = concat(card.modules.size(), " ", foldOf(outline, card.modules.front()).second);
    card.title = concat(card.shortTitle, " of ", nameAlike(outline, layers));
}

}  // namespace

std::vector<Card> cardsOf(const Layout& layout) {
    std::vector<Card> cards;
    for (const ModuleId layer : layout.outline().layers()) addCards(layout, layer, cards);
    for (Card& card : cards) card.title = nameAlike(layout.outline(), card.modules);
    return cards;
}

std::vector<Card> foldCards(const Outline& outline, const std::vector<Card>& cards) {
    std::vector<Card> folded;
    std::map<std::tuple<ModuleId, std::string_view, Lane, Lane, Lane, Precision, bool>, size_t> positions;
    for (const Card& card : cards) {
        const auto [list, part] = foldOf(outline, card.modules.front());
        const Placement& place = card.placement;
        const auto [position, isNew] = positions.try_emplace(
            {list, part, place.lane, place.runsOn, place.promptOn, place.precision, place.pinned},
            folded.size());
        if (isNew) folded.push_back({.placement = card.placement});
        Card& whole = folded[position->second];
        whole.modules.insert(whole.modules.end(), card.modules.begin(), card.modules.end());
        whole.stored.add(card.stored);
    }
    for (Card& card : folded) nameFoldedCard(outline, card);
    return folded;
}

PartOfLayer::PartOfLayer(const Outline& outline, ModuleId id) : list(id), layer(id) {
    for (ModuleId above = id; above != rootModule; above = outline[above].parent) {
        if (outline[outline[above].parent].role != ModuleRole::List) continue;
        list = outline[above].parent;
        layer = above;
        const std::string_view path = outline[id].path;
        below = path.substr(std::min(outline[above].path.size() + 1, path.size()));
        return;
    }
}

PartOfLayer PartOfLayer::ofCard(const Outline& outline, ModuleId id) {
    PartOfLayer part(outline, id);
    if (id != rootModule && (outline[outline[id].parent].demands.holdsExperts || isShard(outline[id]))) {
        part.list = outline[id].parent;
        part.below = {};
        part.layer = id;
    }
    return part;
}

std::string nameAlike(const Outline& outline, const std::vector<ModuleId>& modules) {
    if (modules.size() == 1) return outline.shortName(modules.front());
    constexpr size_t mostRuns = 3;
    std::vector<std::pair<ModuleId, ModuleId>> runs;
    for (const ModuleId id : modules) {
        const ModuleId layer = PartOfLayer::ofCard(outline, id).layer;
        if (runs.empty() || outline[runs.back().second].end != layer) runs.emplace_back(layer, layer);
        runs.back().second = layer;
    }
    const auto part = PartOfLayer::ofCard(outline, modules.front());
    std::string name = part.below.empty() ? "" : concat(part.below, " of ");
    if (runs.size() > mostRuns) return concat(name, modules.size(), " ", outline.shortName(part.list));
    name += outline.shortName(part.list);
    for (const auto& [first, last] : runs) {
        name += concat(first == runs.front().first ? " " : ", ", lastSegment(outline[first].path));
        if (last != first) name += concat("–", lastSegment(outline[last].path));
    }
    return name;
}

}  // namespace layerlane
