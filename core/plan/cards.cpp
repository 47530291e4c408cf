#include "core/plan/cards.h"

#include "core/base/module_path.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

bool continuesRun(const Layout& layout, const Card& card, ModuleId id) {
    const Outline& outline = layout.outline();
    const ModuleId last = card.modules.back();
    return outline[last].end == id && outline[last].parent == outline[id].parent &&
           outline[outline[id].parent].role == ModuleRole::List && layout.isUniform(id) &&
           card.placement == layout[id];
}

void addCards(const Layout& layout, ModuleId id, std::vector<Card>& cards) {
    const Outline& outline = layout.outline();
    const OutlineModule& module = outline[id];
    if (!module.holdsTensors) return;
    if (!cards.empty() && continuesRun(layout, cards.back(), id)) {
        Card& run = cards.back();
        run.modules.push_back(id);
        run.bytes += storedBytes(layout, id);
        run.title = concat(outline.shortName(module.parent), " ",
                           lastSegment(outline[run.modules.front()].path), "–", lastSegment(module.path));
    } else if (layout.isUniform(id)) {
        cards.push_back({outline.shortName(id), {id}, layout[id], storedBytes(layout, id)});
    } else {
        const int64_t own = storedBytes(module, layout[id]);
        if (own > 0) cards.push_back({outline.shortName(id), {id}, layout[id], own});
        for (const ModuleId child : module.children) addCards(layout, child, cards);
    }
}

}  // namespace

std::vector<Card> cardsOf(const Layout& layout) {
    std::vector<Card> cards;
    for (const ModuleId layer : layout.outline().layers()) addCards(layout, layer, cards);
    return cards;
}

}  // namespace layerlane
