#include "core/report/view/comparison.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/base/strings.h"
#include "core/plan/cards.h"

namespace layerlane {

std::vector<Move> movesBetween(const Layout& from, const Layout& to) {
    const Outline& outline = from.outline();
    std::vector<Move> moves;
    std::map<std::tuple<ModuleId, std::string_view, std::string, std::string>, size_t> positions;
    for (ModuleId id = 0, next = 0; id < outline.size(); id = next) {
        const OutlineModule& module = outline[id];
        const bool isWhole = from.isUniform(id) && to.isUniform(id);
        next = isWhole ? module.end : id + 1;
        if (isWhole ? !module.holdsTensors : module.tensors.empty()) continue;
        const std::string before = describePlacement(from[id]);
        const std::string after = describePlacement(to[id]);
        if (before == after) continue;

        const auto part = PartOfLayer::ofCard(outline, id);
        const auto [position, isNew] =
            positions.try_emplace({part.list, part.below, before, after}, moves.size());
        if (isNew) moves.push_back({.from = from[id], .to = to[id]});
        Move& move = moves[position->second];
        move.modules.push_back(id);
        if (isWhole) move.bytes += module.bytes;
        for (const OutlineTensor& tensor : module.tensors) move.bytes += isWhole ? 0 : tensor.bytes;
    }
    for (Move& move : moves) move.title = nameAlike(outline, move.modules);
    return moves;
}

std::string describePlacement(const Placement& placement) {
    std::string text = placement.lane.label();
    if (placement.isStreamed() && placement.runsOn.isGpu())
        text += ", streamed to " + placement.runsOn.label();
    if (placement.promptOn.isGpu()) text += ", prompts on " + placement.promptOn.label();
    if (placement.precision != Precision::Model) text += concat(", ", typeName(placement.precision));
    const bool isCacheApart = placement.cacheLane() != placement.runsOn;
    const bool isCacheNarrow = placement.cache.precision != CachePrecision::Model;
    if (isCacheApart || isCacheNarrow)
        text += concat(", cache", isCacheApart ? " in RAM" : "",
                       isCacheNarrow ? concat(" as ", nameOf(placement.cache.precision)) : "");
    return text;
}

}  // namespace layerlane
