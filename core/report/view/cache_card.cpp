#include "core/report/view/cache_card.h"

#include <set>

namespace layerlane {

std::optional<CacheCard> CacheCard::of(const Situation& situation, Lane lane) {
    const auto use = situation.fit.lanes().find(lane);
    if (use == situation.fit.lanes().end() || use->second.cache == 0) return std::nullopt;
    CacheCard card{use->second.cache};
    std::set<CachePrecision> precisions;
    for (ModuleId id = 0; id < situation.outline().size(); ++id) {
        const Placement& placement = situation.layout[id];
        if (situation.outline()[id].demands.int8CacheBytesPerToken == 0 || placement.cacheLane() != lane)
            continue;
        card.isPlaceable = true;
        precisions.insert(placement.cache.precision);
    }
    if (precisions.size() < 2)
        card.precision = precisions.empty() ? CachePrecision::Model : *precisions.begin();
    return card;
}

std::optional<Plan> withCacheMoved(const Situation& situation, Lane from, Lane to) {
    const Lane gpu = to.isCpu() ? from : to;
    if (!gpu.isGpu() || from.isCpu() == to.isCpu() || from.host() != to.host()) return std::nullopt;
    for (ModuleId id = 0; id < situation.outline().size(); ++id) {
        const Placement& placement = situation.layout[id];
        if (situation.outline()[id].demands.int8CacheBytesPerToken > 0 && placement.runsOn == gpu &&
            placement.cacheLane() == from)
            return withCacheInRam(situation.plan, situation.layout, to.isCpu(), gpu);
    }
    return std::nullopt;
}

}  // namespace layerlane
