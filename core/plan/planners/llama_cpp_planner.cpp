#include "core/plan/planners/llama_cpp_planner.h"

#include <algorithm>
#include <array>

#include "core/plan/cost/fit.h"
#include "core/plan/cost/llama_cpp_memory.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// Modules that go on a card together or not at all.
struct CardPiece {
    /// Its position among the blocks. What follows the blocks comes after them all.
    size_t block = 0;
    std::vector<ModuleId> modules;
    int64_t bytes = 0;
    /// The block's, for the piece that has its attention.
    int64_t cache = 0;
    int64_t largestTensor = 0;
};

class LlamaCppPlanner {
public:
    LlamaCppPlanner(const Layout& earlier, const Machine& machine, const PlanRequest& request)
        : earlier_(earlier),
          outline_(earlier.outline()),
          machine_(machine),
          request_(request),
          memory_(outline_, request.fitShape),
          blocks_(memory_.layers().blocks) {
        cutIntoPieces();
    }

    Layout place() {
        size_t taken = chooseCards();
        Layout layout = placed(taken);
        // Packing does not see all that pins do, such as move a block's cache to another card.
        while (taken > 0 && std::ranges::any_of(fitOf(layout).overBudget(), &Lane::isGpu))
            layout = placed(--taken);
        const LaneUse ram = fitOf(layout).lanes().at(Lane::cpu());
        return ram.total() > ram.budget ? placed(taken, ram.total() - ram.budget) : layout;
    }

private:
    enum class Kind : uint8_t { Attention, Mlp, Experts };

    Fit fitOf(const Layout& layout) const { return {layout, machine_, request_.fitShape, FitFor::LlamaCpp}; }

    Placement movedTo(Lane lane, ModuleId id) const {
        const Placement& own = earlier_[id];
        return request_.precisions.applyTo(own.pinned ? own : own.at(Placement::on(lane, Lane::cpu())), id);
    }

    Kind kindOf(ModuleId block, ModuleId part) const {
        if (outline_[part].demands.holdsExperts || outline_[part].isRouted()) return Kind::Experts;
        if (outline_[part].tensors.empty()) return Kind::Attention;
        const std::string_view name = ggufNameInBlock(outline_, block, part).value_or("");
        return name == "ffn_gate" || name == "ffn_up" || name == "ffn_down" ? Kind::Mlp : Kind::Attention;
    }

    void addTo(CardPiece& piece, ModuleId part) {
        const bool holdsExperts = outline_[part].demands.holdsExperts;
        const Placement onCard = movedTo(Lane::gpu(0), part);
        const int64_t largest = memory_.largestTensorOf(part, onCard);
        int64_t& largestOfKind = onCard.lane.isGpu() ? piece.largestTensor : largestPinnedInRam_;
        largestOfKind = std::max(largestOfKind, largest);
        for (ModuleId id = part; id < (holdsExperts ? outline_[part].end : part + 1); ++id) {
            if (!outline_[id].needsPlace()) continue;
            const int64_t bytes = storedBytes(outline_[id], movedTo(Lane::gpu(0), id));
            if (earlier_[id].pinned) {
                pinnedBytes_[earlier_[id].lane] += bytes;
                continue;
            }
            CardPiece& taker = outline_[id].demands.gathersRows ? tables_ : piece;
            taker.modules.push_back(id);
            taker.bytes += bytes;
        }
    }

    /// In the order in which they get room on the cards. llama.cpp fills those from the model's end.
    void cutIntoPieces() {
        pieces_.push_back({blocks_.size()});
        for (const ModuleId id : memory_.layers().others) addTo(pieces_.front(), id);
        std::array<std::vector<CardPiece>, 3> byKind;
        for (size_t index = blocks_.size(); index-- > 0;) {
            const LlamaCppLayers::Block& block = blocks_[index];
            for (std::vector<CardPiece>& pieces : byKind) pieces.push_back({index});
            for (const ModuleId part : block.parts)
                addTo(byKind.at(static_cast<size_t>(kindOf(block.id, part))).back(), part);
            const CachePlacement& cache = earlier_[block.attention].cache;
            if (!cache.isInRam) byKind.front().back().cache = memory_.cacheOf(block, cache.precision);
            if (cache.precision == CachePrecision::Int8) cachePrecision_ = cache.precision;
        }
        for (std::vector<CardPiece>& pieces : byKind) {
            std::erase_if(pieces, [](const CardPiece& piece) { return piece.bytes + piece.cache == 0; });
            std::ranges::move(pieces, std::back_inserter(pieces_));
        }
    }

    /// The card of each block and of the head, if there is room for the first so many pieces. Each card takes
    /// an unbroken run of blocks.
    std::optional<std::vector<Lane>> pack(size_t taken) const {
        std::vector<int64_t> needs(blocks_.size() + 1);
        LlamaCppMemory::CardDuties duties{
            .makesLogits = true, .largestBorrowed = largestPinnedInRam_, .cache = cachePrecision_};
        for (size_t index = 0; index < pieces_.size(); ++index) {
            const CardPiece& piece = pieces_[index];
            if (index < taken) {
                needs[piece.block] += piece.bytes + piece.cache;
            } else {
                duties.largestBorrowed = std::max(duties.largestBorrowed, piece.largestTensor);
            }
        }
        std::vector<Lane> lanes(needs.size());
        size_t end = needs.size();
        for (const MachineLane* card : cards_) {
            const auto pinned = pinnedBytes_.find(card->lane);
            duties.makesLogits = end == needs.size();
            int64_t room = card->budget - memory_.workingOn(*card, duties) -
                           (pinned != pinnedBytes_.end() ? pinned->second : 0);
            for (; end > 0 && (needs[end - 1] == 0 || needs[end - 1] <= room); --end) {
                room -= needs[end - 1];
                lanes[end - 1] = card->lane;
            }
        }
        return end == 0 || taken == 0 ? std::optional(lanes) : std::nullopt;
    }

    /// Takes the fewest and fastest cards that hold everything, or else all. Gives how many pieces they hold.
    size_t chooseCards() {
        std::vector<const MachineLane*> unused;
        for (const MachineLane& lane : machine_.lanes) {
            if (lane.lane.isGpu() && lane.budget > 0) unused.push_back(&lane);
        }
        const auto slowness = [](const MachineLane* card) { return -card->rates.bytesPerSecond; };
        std::ranges::sort(unused, {},
                          [&](const MachineLane* card) { return std::pair(slowness(card), card->lane); });
        for (const MachineLane* card : unused) {
            // Filling goes backwards, so of equal cards the last comes first.
            cards_.insert(std::ranges::lower_bound(cards_, slowness(card), {}, slowness), card);
            if (pack(pieces_.size())) return pieces_.size();
        }
        size_t taken = cards_.empty() ? 0 : pieces_.size();
        while (taken > 0 && !pack(taken)) --taken;
        return taken;
    }

    /// So many bytes of what is left in RAM go to the disk, from where the system pages them.
    Layout placed(size_t taken, int64_t excess = 0) const {
        const std::vector<Lane> lanes = pack(taken).value_or(std::vector<Lane>(blocks_.size() + 1));
        std::vector<Placement> placements = earlier_.placements();
        for (ModuleId id = 0; id < placements.size(); ++id) placements[id] = movedTo(Lane::cpu(), id);
        const auto spill = [&](const CardPiece& piece) {
            if (excess <= 0) return;
            for (const ModuleId id : piece.modules) placements[id] = movedTo(Lane::disk(), id);
            excess -= piece.bytes;
        };
        // A table that the head shares is read whole for each token.
        if (std::ranges::none_of(tables_.modules,
                                 [&](ModuleId id) { return outline_[id].tensors.front().isTied; }))
            spill(tables_);
        for (size_t index = pieces_.size(); index-- > taken;) spill(pieces_[index]);
        spill(tables_);
        for (size_t index = 0; index < taken; ++index) {
            for (const ModuleId id : pieces_[index].modules)
                placements[id] = movedTo(lanes[pieces_[index].block], id);
        }
        return Layout::of(outline_, std::move(placements));
    }

    const Layout& earlier_;
    const Outline& outline_;
    const Machine& machine_;
    const PlanRequest& request_;
    LlamaCppMemory memory_;
    const std::vector<LlamaCppLayers::Block>& blocks_;
    std::vector<CardPiece> pieces_;
    CardPiece tables_;
    std::map<Lane, int64_t> pinnedBytes_;
    int64_t largestPinnedInRam_ = 0;
    CachePrecision cachePrecision_ = CachePrecision::Model;
    /// In the order in which they are filled.
    std::vector<const MachineLane*> cards_;
};

}  // namespace

Layout placeForLlamaCpp(const Layout& earlier, const Machine& machine, const PlanRequest& request) {
    return LlamaCppPlanner(earlier, machine, request).place();
}

}  // namespace layerlane
