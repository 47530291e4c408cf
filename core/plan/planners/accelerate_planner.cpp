#include "core/plan/planners/accelerate_planner.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace layerlane {
namespace {

/// Sizes as accelerate counts them: in the model's dtype, a tied tensor under its first owner only.
struct CountedSizes {
    explicit CountedSizes(const Layout& earlier)
        : subtree(earlier.outline().size()), largestFrom(subtree.size() + 1), tiedTo(subtree.size()) {
        const Outline& outline = earlier.outline();
        std::unordered_map<std::string_view, ModuleId> firstOwners;
        int64_t leafBytes = 0;
        int64_t leaves = 0;
        for (ModuleId id = 0; id < outline.size(); ++id) {
            if (outline[id].isDormant) continue;
            subtree[id] = outline[id].scratchBytes;
            for (const OutlineTensor& tensor : outline[id].tensors) {
                const ModuleId owner =
                    tensor.isTied ? firstOwners.try_emplace(tensor.storage, id).first->second : id;
                if (owner == id) {
                    subtree[id] += tensor.bytes;
                } else {
                    tiedTo[owner].push_back(id);
                }
            }
            if (earlier[id].pinned) pinned[earlier[id].lane] += std::exchange(subtree[id], 0);
            leafBytes += subtree[id];
            leaves += subtree[id] > 0 ? 1 : 0;
        }
        meanLeaf = leafBytes / std::max<int64_t>(leaves, 1);
        for (ModuleId id = outline.size(); id-- > 1;) subtree[outline[id].parent] += subtree[id];
        for (ModuleId id = outline.size(); id-- > 0;) {
            const bool isWhole = staysWhole(outline, id);
            largestFrom[id] =
                isWhole ? std::max(subtree[id], largestFrom[outline[id].end]) : largestFrom[id + 1];
            if (id != rootModule && outline[outline[id].parent].role == ModuleRole::List &&
                !outline[id].isDormant)
                firstBlock = subtree[id];
        }
    }

    static bool staysWhole(const Outline& outline, ModuleId id) {
        return outline[id].children.empty() ||
               (id != rootModule && outline[outline[id].parent].role == ModuleRole::List);
    }

    std::vector<int64_t> subtree;
    /// The largest module that cannot be split, from each position on.
    std::vector<int64_t> largestFrom;
    /// The later modules that share a module's tensors.
    std::vector<std::vector<ModuleId>> tiedTo;
    std::map<Lane, int64_t> pinned;
    int64_t firstBlock = 0;
    int64_t meanLeaf = 0;
};

/// Caps every card but the last at about an equal share.
void balance(std::vector<MachineLane>& lanes, const CountedSizes& sizes, bool sparesFirst) {
    std::vector<MachineLane*> cards;
    for (MachineLane& lane : lanes) {
        if (lane.lane.isGpu() && lane.budget > 0) cards.push_back(&lane);
    }
    if (cards.size() < 2) return;
    const int64_t total = sizes.subtree[rootModule];
    const int64_t share = total / (std::ssize(cards) - (sparesFirst ? 1 : 0)) +
                          std::max(sizes.firstBlock, sizes.meanLeaf) * 5 / 4;
    int64_t elsewhere = 0;
    for (MachineLane* card : cards) {
        const bool isSpared = sparesFirst && card->lane == Lane::gpu(0);
        if (card != cards.back() && !isSpared) card->budget = std::min(card->budget, share);
        if (card != cards.front()) elsewhere += card->budget;
    }
    if (sparesFirst && lanes.front().lane == Lane::gpu(0))
        lanes.front().budget = std::clamp<int64_t>(total - elsewhere, 0, lanes.front().budget);
}

/// Fills the lanes in order and never goes back. Gives each module's lane.
std::vector<Lane> fillInOrder(const Outline& outline, const CountedSizes& sizes,
                              const std::vector<MachineLane>& lanes) {
    std::vector<std::optional<Lane>> placed(outline.size());
    auto lane = lanes.begin();
    int64_t used = 0;
    for (ModuleId id = outline.size() > 1 ? 1 : 0; id < outline.size();) {
        const ModuleId end = outline[id].end;
        if (placed[id] || lane == lanes.end() || lane->lane.isDisk()) {
            placed[id] = placed[id].value_or(Lane::disk());
            ++id;
            continue;
        }
        std::vector<ModuleId> taken = outline.subtree(id);
        int64_t bytes = sizes.subtree[id];
        for (ModuleId part = id; part < end; ++part) {
            for (const ModuleId partner : sizes.tiedTo[part]) {
                if (partner < end) continue;
                taken.push_back(partner);
                bytes += sizes.subtree[partner];
            }
        }
        // The first GPU and the CPU keep room for the largest layer that might pass through them.
        const bool keepsRoom = lane == lanes.begin() || lane->lane.isCpu();
        if (used + bytes <= lane->budget - (keepsRoom ? sizes.largestFrom[end] : 0)) {
            for (const ModuleId part : taken) placed[part] = placed[part].value_or(lane->lane);
            used += bytes;
            id = end;
        } else if (CountedSizes::staysWhole(outline, id)) {
            ++lane;
            used = 0;
        } else {
            placed[id++] = lane->lane;
        }
    }
    std::vector<Lane> result(outline.size());
    std::ranges::transform(placed, result.begin(),
                           [&](const auto& found) { return found.value_or(lanes.front().lane); });
    return result;
}

}  // namespace

Layout placeAsAccelerate(const Layout& earlier, const Machine& machine, Strategy strategy,
                         const PrecisionRules& precisions) {
    const Outline& outline = earlier.outline();
    const CountedSizes sizes(earlier);
    std::vector<MachineLane> lanes = machine.lanes;
    for (MachineLane& lane : lanes) {
        if (sizes.pinned.contains(lane.lane)) lane.budget -= sizes.pinned.at(lane.lane);
    }
    if (strategy != Strategy::Sequential) balance(lanes, sizes, strategy == Strategy::BalancedLow0);
    const std::vector<Lane> laneOf = fillInOrder(outline, sizes, lanes);

    Lane runsOn = Lane::cpu();
    for (ModuleId id = 0; id < outline.size(); ++id) {
        if (outline[id].needsPlace())
            runsOn = std::min(runsOn, earlier[id].pinned ? earlier[id].lane : laneOf[id]);
    }
    std::vector<Placement> placements = earlier.placements();
    for (ModuleId id = 0; id < outline.size(); ++id) {
        if (!placements[id].pinned) placements[id] = placements[id].at(Placement::on(laneOf[id], runsOn));
        placements[id] = precisions.applyTo(placements[id], id);
    }
    return Layout::of(outline, std::move(placements));
}

}  // namespace layerlane
