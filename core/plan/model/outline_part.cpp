// The members of Outline that cut a model down to what one computer runs.
#include <algorithm>

#include "core/plan/model/outline.h"

namespace layerlane {
namespace {

OutlineModule standInForBlock(const OutlineModule& block) {
    return {block.path,
            block.className,
            ModuleRole::Plain,
            {.inputBytes = block.demands.inputBytes,
             .operators = 0,
             .calls = CallPattern{.repeats = false, .share = 0},
             .isElsewhere = true}};
}

}  // namespace

OutlinePart Outline::cutPart(const std::vector<bool>& blocks, bool hasEnds) const {
    OutlinePart part{blocks, hasEnds};
    std::vector<OutlineModule> kept;
    size_t block = 0;
    for (ModuleId id = 0; id < size();) {
        const OutlineModule& module = modules()[id];
        const bool isAbsentBlock = id != rootModule && module.parent == blockList_ && !blocks.at(block++);
        const bool isEnd =
            module.holdsTensors && (module.end <= blockList_ || id >= modules()[blockList_].end);
        if (!isEnd || hasEnds) {
            kept.push_back(isAbsentBlock ? standInForBlock(module) : module.unlinked());
            part.ids.push_back(id);
        }
        id = isAbsentBlock || (isEnd && !hasEnds) ? module.end : id + 1;
    }
    part.outline = Outline(std::move(kept), naming_);
    part.outline.sizeOfWhole_ = size();
    part.outline.gaps_ = gaps_;
    if (hasEnds) part.outline.tokenizerMemory_ = tokenizerMemory_;
    return part;
}

std::shared_ptr<const OutlinePart> Outline::part(const std::vector<bool>& blocks, bool hasEnds) const {
    const std::lock_guard lock(contents_->partsMutex);
    auto& parts = contents_->parts;
    const auto known = std::ranges::find_if(
        parts, [&](const auto& part) { return part->hasEnds == hasEnds && part->blocks == blocks; });
    if (known != parts.end()) {
        std::rotate(parts.begin(), known, known + 1);
        return parts.front();
    }
    parts.insert(parts.begin(), std::make_shared<const OutlinePart>(cutPart(blocks, hasEnds)));
    // There is room for the parts of two plans, and for more of a small model.
    size_t count = 0;
    for (size_t modulesKept = 0; count < parts.size() && modulesKept < 2 * size() + 20'000; ++count)
        modulesKept += parts[count]->ids.size();
    parts.resize(count);
    return parts.front();
}

Outline Outline::withDormant(const std::vector<ModuleId>& parts) const {
    std::vector<OutlineModule> all(size());
    std::ranges::transform(modules(), all.begin(), &OutlineModule::unlinked);
    for (const ModuleId id : parts) all[id].demands.isDormant = true;
    return Outline(std::move(all), naming_);
}

}  // namespace layerlane
