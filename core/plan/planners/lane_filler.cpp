#include "core/plan/planners/lane_filler.h"

#include <algorithm>
#include <span>

namespace layerlane {
namespace {

class LaneFiller {
public:
    LaneFiller(const std::vector<Unit>& units, const Recipe& recipe, const std::map<Lane, int64_t>& room)
        : units_(units),
          recipe_(recipe),
          room_(room),
          filling_{std::vector(units.size(), Placement::cpu(recipe.streamTo))} {}

    Filling fill() {
        if (recipe_.attentionFirst) takeAttention(recipe_.gpus.front());
        size_t end = units_.size();
        for (const Lane gpu : recipe_.gpus) end = fillGpu(gpu, end);
        const std::vector<size_t> experts = hottestFirst();
        placeExperts(experts);
        placeTables();
        for (size_t unit = 0; unit < units_.size(); ++unit) {
            if (laneOf(unit).isCpu()) filling_.used[Lane::cpu()] += units_[unit].bytes;
        }
        spillTables();
        for (auto unit = experts.rbegin();
             unit != experts.rend() && (excess() > 0 || !recipe_.ramHoldsExperts); ++unit) {
            if (laneOf(*unit).isCpu()) moveTo(*unit, Lane::disk());
        }
        if (excess() > 0) spreadOnDisk();
        for (Placement& place : filling_.places) place = place.withPromptsOn(recipe_.promptOn);
        return std::move(filling_);
    }

private:
    Lane laneOf(size_t unit) const { return filling_.places[unit].lane; }
    bool isOffGpus(size_t unit) const { return !laneOf(unit).isGpu() && units_[unit].isDense(); }
    int64_t excess() { return filling_.used[Lane::cpu()] - room_.at(Lane::cpu()); }

    /// A card that is streamed to holds the cache wherever the weights are, and else their stand-in.
    int64_t costOn(Lane gpu, size_t unit) const {
        const Unit& moved = units_[unit];
        return (moved.bytesOnGpus.empty() ? moved.bytes : moved.bytesOnGpus.at(gpu)) +
               (gpu == recipe_.streamTo ? -moved.standIn : moved.cache);
    }

    bool takeIfRoom(Lane gpu, size_t unit) { return takeIfRoom(gpu, std::span(&unit, 1)); }

    bool takeIfRoom(Lane gpu, std::span<const size_t> group) {
        int64_t cost = 0;
        for (const size_t unit : group) cost += costOn(gpu, unit);
        if (filling_.used[gpu] + cost > room_.at(gpu)) return false;
        filling_.used[gpu] += cost;
        for (const size_t unit : group) filling_.places[unit] = Placement::on(gpu, gpu);
        return true;
    }

    void takeAttention(Lane gpu) {
        for (size_t end = units_.size(); end > 0;) {
            std::vector<size_t> part;
            for (const ModuleId id = units_[end - 1].part; end > 0 && units_[end - 1].part == id;)
                part.push_back(--end);
            if (std::ranges::any_of(part, [&](size_t unit) { return units_[unit].cache > 0; }))
                takeIfRoom(gpu, part);
        }
    }

    /// Takes layers backwards from `end`, and gives where the next card is to go on.
    size_t fillGpu(Lane gpu, size_t end) {
        // A head that was too large for the last card may suit this one.
        if (end < units_.size() && recipe_.headMayUseGpus && units_.back().makesLogits &&
            isOffGpus(units_.size() - 1))
            takeIfRoom(gpu, units_.size() - 1);
        while (end > 0) {
            size_t first = end;
            std::vector<size_t> layer;
            while (first > 0 && units_[first - 1].layer == units_[end - 1].layer) {
                if (isOffGpus(--first)) layer.push_back(first);
            }
            const bool isHead = units_[first].makesLogits;
            if ((!isHead || recipe_.headMayUseGpus) && !takeIfRoom(gpu, layer) && !isHead) {
                if (recipe_.splitsBlocks) takeParts(gpu, layer);
                break;
            }
            end = first;
        }
        return end;
    }

    /// Whole parts first, since each piece on its own costs two crossings.
    void takeParts(Lane gpu, const std::vector<size_t>& layer) {
        for (auto first = layer.begin(); first != layer.end();) {
            const auto end = std::find_if(
                first, layer.end(), [&](size_t unit) { return units_[unit].part != units_[*first].part; });
            takeIfRoom(gpu, std::span(first, end));
            first = end;
        }
        for (const size_t unit : layer) {
            if (isOffGpus(unit)) takeIfRoom(gpu, unit);
        }
    }

    std::vector<size_t> hottestFirst() const {
        std::vector<size_t> experts;
        for (size_t unit = 0; unit < units_.size(); ++unit) {
            if (units_[unit].heat > 0) experts.push_back(unit);
        }
        const auto rank = [&](size_t unit) { return std::pair(-units_[unit].heat, unit); };
        if (!std::ranges::is_sorted(experts, {}, rank)) std::ranges::sort(experts, {}, rank);
        return experts;
    }

    /// They get what the rest leaves of the GPUs, on their router's where there is room.
    void placeExperts(const std::vector<size_t>& experts) {
        std::map<ModuleId, Lane> laneOfPart;
        for (size_t unit = 0; unit < units_.size() && !experts.empty(); ++unit) {
            if (units_[unit].isDense()) laneOfPart[units_[unit].part] = laneOf(unit);
        }
        for (const size_t unit : experts) {
            const Lane router = laneOfPart[units_[unit].part];
            const auto takes = [&](Lane gpu) {
                return (recipe_.streamToHoldsExperts || gpu != recipe_.streamTo) && takeIfRoom(gpu, unit);
            };
            const bool isPlaced =
                (router.isGpu() && takes(router)) || std::ranges::any_of(recipe_.gpus, takes);
            if (!isPlaced && !recipe_.streamsExperts) filling_.places[unit] = Placement::cpu();
        }
    }

    /// A table costs the same anywhere, so it joins the layer after it only if that takes nobody's room.
    void placeTables() {
        bool allOnGpus = true;
        for (size_t unit = 0; unit < units_.size(); ++unit)
            allOnGpus = allOnGpus && (units_[unit].isTable || laneOf(unit).isGpu());
        for (size_t unit = units_.size(); unit-- > 0;) {
            if (!units_[unit].isTable) continue;
            const Lane next = unit + 1 < units_.size() ? laneOf(unit + 1) : Lane::cpu();
            if (!allOnGpus || !next.isGpu() || !takeIfRoom(next, unit))
                filling_.places[unit] = Placement::cpu();
        }
    }

    /// The RAM that it leaves by going to the disk.
    int64_t freedBy(size_t unit) const {
        return units_[unit].bytes - (filling_.places[unit].runsOn.isCpu() ? units_[unit].standIn : 0);
    }

    void moveTo(size_t unit, Lane lane) {
        filling_.places[unit].lane = lane;
        filling_.used[Lane::cpu()] += lane.isCpu() ? freedBy(unit) : -freedBy(unit);
    }

    void spillTables() {
        for (size_t unit = 0; unit < units_.size() && excess() > 0; ++unit) {
            if (units_[unit].isTable && laneOf(unit).isCpu()) moveTo(unit, Lane::disk());
        }
    }

    bool areGrouped(size_t a, size_t b) const {
        if (recipe_.spread == Recipe::Grain::Matrix) return a == b;
        return recipe_.spread == Recipe::Grain::Layer ? units_[a].layer == units_[b].layer
                                                      : units_[a].part == units_[b].part;
    }

    /// Every stretch of the model gives up the same share, so that the disk reads while the rest computes.
    void spreadOnDisk() {
        std::vector<size_t> candidates;
        std::vector<size_t> sharing;
        int64_t total = 0;
        for (size_t unit = 0; unit < units_.size(); ++unit) {
            if (!laneOf(unit).isCpu()) continue;
            candidates.push_back(unit);
            // A draft, or a head larger than the whole excess, goes only if nothing else will do.
            if (freedBy(unit) > excess() || units_[unit].isOfDraft) continue;
            sharing.push_back(unit);
            total += freedBy(unit);
        }
        const double share = static_cast<double>(excess()) / static_cast<double>(std::max<int64_t>(total, 1));
        double owed = 0;
        for (auto first = sharing.begin(); first != sharing.end();) {
            const auto end =
                std::find_if(first, sharing.end(), [&](size_t unit) { return !areGrouped(*first, unit); });
            double bytes = 0;
            for (auto unit = first; unit != end; ++unit) bytes += static_cast<double>(freedBy(*unit));
            owed += share * bytes;
            if (owed >= bytes / 2) {
                owed -= bytes;
                for (auto unit = first; unit != end; ++unit) moveTo(*unit, Lane::disk());
            }
            first = end;
        }
        trimToRoom(candidates);
    }

    /// Makes up the difference with single matrices.
    void trimToRoom(const std::vector<size_t>& candidates) {
        while (excess() > 0) {
            // The smallest that is enough and not far too much; or else the largest that is too little.
            const auto rank = [&, needed = excess()](size_t unit) {
                const int64_t bytes = freedBy(unit);
                return std::tuple(laneOf(unit).isDisk(), units_[unit].isOfDraft, bytes > 2 * needed,
                                  bytes < needed, bytes < needed ? -bytes : bytes);
            };
            const auto best = std::ranges::min_element(candidates, {}, rank);
            if (best == candidates.end() || laneOf(*best).isDisk()) return;
            moveTo(*best, Lane::disk());
        }
        for (const size_t unit : candidates) {
            if (laneOf(unit).isDisk() && freedBy(unit) <= -excess()) moveTo(unit, Lane::cpu());
        }
    }

    const std::vector<Unit>& units_;
    const Recipe& recipe_;
    const std::map<Lane, int64_t>& room_;
    Filling filling_;
};

}  // namespace

Filling fillLanes(const std::vector<Unit>& units, const Recipe& recipe, const std::map<Lane, int64_t>& room) {
    return LaneFiller(units, recipe, room).fill();
}

}  // namespace layerlane
