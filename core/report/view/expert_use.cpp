#include "core/report/view/expert_use.h"

#include <numeric>
#include <utility>

#include "core/base/csv.h"
#include "core/base/strings.h"

namespace layerlane {

ExpertUse useOf(const Routing& routing, const OutlineModule& expert) {
    if (std::cmp_greater_equal(expert.mixture, routing.counts().size())) return {};
    const std::vector<int64_t>& counts = routing.counts()[expert.mixture];
    if (std::cmp_greater_equal(expert.expert, counts.size()) || counts[expert.expert] == 0) return {};
    return {counts[expert.expert],
            static_cast<double>(counts[expert.expert]) / std::accumulate(counts.begin(), counts.end(), 0.0),
            routing.misses().empty() ? 0 : routing.misses()[expert.mixture][expert.expert]};
}

std::map<Lane, double> shareOfChoicesByLane(const Routing& routing, const Layout& layout) {
    const auto& mixtures = layout.outline().mixtures();
    std::map<Lane, double> shares;
    for (const std::vector<ModuleId>& experts : mixtures) {
        for (const ModuleId id : experts)
            shares[layout[id].lane] +=
                useOf(routing, layout.outline()[id]).share / static_cast<double>(mixtures.size());
    }
    return shares;
}

std::optional<double> shareOfHits(const Routing& routing, const Layout& layout) {
    if (routing.misses().empty() || !routing.suits(layout.outline())) return std::nullopt;
    double choices = 0;
    double misses = 0;
    for (const std::vector<ModuleId>& experts : layout.outline().mixtures()) {
        for (const ModuleId id : experts) {
            if (!layout[id].isStreamed()) continue;
            const OutlineModule& expert = layout.outline()[id];
            choices += static_cast<double>(routing.counts()[expert.mixture][expert.expert]);
            misses += static_cast<double>(routing.misses()[expert.mixture][expert.expert]);
        }
    }
    return choices > 0 ? std::optional(1 - misses / choices) : std::nullopt;
}

std::string expertUseAsCsv(const Routing& routing, const Layout& layout) {
    std::string table = "module,lane,times_chosen,times_fetched\r\n";
    for (const std::vector<ModuleId>& experts : layout.outline().mixtures()) {
        for (const ModuleId id : experts) {
            const OutlineModule& expert = layout.outline()[id];
            const ExpertUse use = useOf(routing, expert);
            table += concat(csvText(expert.path), ",", layout.laneKeyOf(id), ",", use.count, ",",
                            routing.misses().empty() ? "" : concat(use.misses), "\r\n");
        }
    }
    return table;
}

}  // namespace layerlane
