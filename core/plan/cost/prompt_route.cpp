#include "core/plan/cost/prompt_route.h"

#include <algorithm>

#include "core/base/module_path.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

bool hasStreamedWeights(const Layout& layout, ModuleId block) {
    const Outline& outline = layout.outline();
    for (ModuleId id = block; id < outline[block].end; ++id) {
        if (promptLaneOf(outline[id], layout[id]) != layout[id].lane && outline[id].needsPlace() &&
            !outline[id].demands.gathersRows)
            return true;
    }
    return false;
}

}  // namespace

std::vector<PromptRoute::Leg> PromptRoute::legsBetween(size_t firstBlock, size_t endBlock) const {
    std::vector<Leg> some;
    for (const Leg& leg : legs) {
        if (!leg.holdsWeights || leg.firstBlock < firstBlock || leg.endBlock > endBlock) continue;
        const size_t reached = some.empty() ? firstBlock : some.back().endBlock;
        if (reached < leg.firstBlock || some.empty()) some.push_back({reached, leg.firstBlock});
        some.push_back(leg);
    }
    some.push_back({some.empty() ? firstBlock : some.back().endBlock, endBlock});
    return some;
}

PromptRoute PromptRoute::holdingBlocks(const Layout& layout) {
    const Outline& outline = layout.outline();
    PromptRoute route{.blocks = outline.blockList()};
    if (!outline[rootModule].demands.takesChunks || route.blocks == rootModule) return {};
    if (outline[outline[route.blocks].parent].demands.linksBlocks) return {};
    const std::vector<ModuleId>& blocks = outline[route.blocks].children;
    size_t first = 0;
    for (size_t block = 0; block < blocks.size(); ++block) {
        if (!hasStreamedWeights(layout, blocks[block])) continue;
        // The embedding has a leg even without blocks, so that it is not held with one.
        if (first < block || route.legs.empty()) route.legs.push_back({first, block});
        first = block + 1;
        const bool splits = !outline[blocks[block]].demands.firstHalf.empty();
        route.legs.push_back({block, first, true, splits ? BlockPart::FirstHalf : BlockPart::Whole});
        if (splits) route.legs.push_back({block, first, true, BlockPart::SecondHalf});
    }
    if (!route.legs.empty()) route.legs.push_back({first, blocks.size()});
    return route;
}

BlockPart partOf(const Outline& outline, ModuleId block, ModuleId child) {
    const std::vector<std::string>& names = outline[block].demands.firstHalf;
    if (names.empty()) return BlockPart::Whole;
    return std::ranges::count(names, lastSegment(outline[child].path)) > 0 ? BlockPart::FirstHalf
                                                                           : BlockPart::SecondHalf;
}

std::map<Lane, int64_t> streamedBytes(const Layout& layout, ModuleId block, BlockPart part) {
    const Outline& outline = layout.outline();
    std::map<Lane, int64_t> bytes;
    const auto add = [&](ModuleId id, int64_t copies) {
        // Only the rows that are wanted of a table are fetched, and they are not held.
        if (layout[id].isStreamed() && !outline[id].tensors.empty() && !outline[id].demands.gathersRows)
            bytes[layout[id].runsOn] += storedBytes(outline[id], layout[id]) * copies;
    };
    add(block, 1);
    for (const ModuleId child : outline[block].children) {
        if (partOf(outline, block, child) == part) layout.forEachKind(child, add);
    }
    return bytes;
}

}  // namespace layerlane
