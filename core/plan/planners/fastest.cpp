#include "core/plan/planners/fastest.h"

#include <algorithm>
#include <limits>
#include <random>
#include <set>

#include "core/plan/cost/attention_memory.h"
#include "core/plan/cost/fit.h"
#include "core/plan/cost/prediction.h"
#include "core/plan/planners/accelerate_planner.h"
#include "core/plan/planners/lane_filler.h"

namespace layerlane {
namespace {

/// Modules looked at, over all plans judged, after which no further recipe is begun and no further move
/// tried.
constexpr int64_t recipeEffort = 400'000;
constexpr int64_t moveEffort = 300'000;
/// Above this, units are small enough beside the whole that the recipes leave next to nothing to gain.
constexpr size_t mostUnitsToShuffle = 40;
/// People have to read a plan, so one in very many pieces must be faster by this share.
constexpr double untidinessCost = 0.02;
/// A cache in RAM makes every layer wait for the CPU, so it too must promise a clear gain.
constexpr double cacheInRamCost = 0.1;

struct Judgement {
    int64_t shortfall = std::numeric_limits<int64_t>::max();
    double seconds = 0;
    int pieces = 0;

    double score() const { return seconds * (1 + untidinessCost * pieces / (pieces + 40)); }
    bool beats(const Judgement& other) const {
        return shortfall != other.shortfall ? shortfall < other.shortfall : score() < other.score();
    }
};

class FastestSearch {
public:
    struct Found {
        Layout layout;
        Judgement judgement;
    };

    FastestSearch(const Layout& earlier, const Machine& machine, const PlanRequest& request, Holding holding)
        : earlier_(earlier),
          machine_(machine),
          request_(request),
          holding_(holding),
          units_(earlier, machine, request) {}

    Found run() {
        tryRecipes();
        if (best_.shortfall > 0) tryPlaces(std::vector(units_.all().size(), Placement::disk()));
        if (units_.all().size() <= mostUnitsToShuffle && !places_.empty() && !isBeyondImproving()) tryMoves();

        Layout layout = units_.placed(places_);
        if (machine_.gpuCount() == 0 && isBeyondImproving()) return {std::move(layout), best_};
        std::vector<Placement> judged;
        for (const Strategy strategy : {Strategy::Sequential, Strategy::Balanced, Strategy::BalancedLow0}) {
            if (strategy != Strategy::Sequential && machine_.gpuCount() < 2) break;
            Layout theirs =
                units_.withFixedOnes(placeAsAccelerate(earlier_, machine_, strategy, request_.precisions));
            if (theirs.placements() == judged) continue;
            judged = theirs.placements();
            const Judgement judgement = judge(theirs);
            if (judgement.shortfall > 0 || (best_.shortfall == 0 && judgement.seconds >= best_.seconds))
                continue;
            best_ = judgement;
            layout = std::move(theirs);
        }
        return {std::move(layout), best_};
    }

private:
    /// Leaves what each lane has to spare in `spare_`.
    Judgement judge(const Layout& layout) {
        // A module that another stands for is only copied, which is far less work.
        constexpr int64_t copiesWorthOne = 8;
        layout.forEachKind(rootModule,
                           [&](ModuleId /*id*/, int64_t copies) { effort_ += 1 + copies / copiesWorthOne; });
        effort_ += 20;
        const Fit fit(layout, machine_, request_.fitShape, holding_);
        for (const auto& [lane, use] : fit.lanes()) spare_[lane] = use.spare();
        if (request_.forAccelerate) leaveRoomForTables(layout);
        Judgement judgement{0};
        for (const auto& [lane, use] : fit.lanes())
            judgement.shortfall += lane.isDisk() ? 0 : std::max<int64_t>(-spare_[lane], 0);
        if (judgement.shortfall == 0)
            judgement.seconds = Prediction(layout, machine_, request_.timeShape, &fit).totalSeconds();
        return judgement;
    }

    /// accelerate fetches an offloaded module whole, where we take slices or rows.
    void leaveRoomForTables(const Layout& layout) {
        std::map<Lane, int64_t> largest;
        for (ModuleId id = 0; id < layout.outline().size(); ++id) {
            const OutlineModule& module = layout.outline()[id];
            const bool isCounted = layout[id].runsOn.isGpu() && !module.demands.gathersRows;
            if (layout[id].isStreamed() && module.demands.takesRows && !isCounted && !module.isDormant)
                largest[layout[id].runsOn] = std::max(largest[layout[id].runsOn], module.bytes);
        }
        for (const auto& [lane, bytes] : largest) spare_[lane] -= bytes;
    }

    void runWhereAccelerateWould(std::vector<Placement>& places) const {
        Lane first = units_.firstPinnedGpu();
        for (const Placement& place : places) first = std::min(first, place.lane);
        for (Placement& place : places) place = Placement::on(place.lane, first);
    }

    Judgement tryPlaces(std::vector<Placement> places) {
        if (request_.forAccelerate) runWhereAccelerateWould(places);
        Judgement judgement = judge(units_.placed(places));
        for (size_t unit = 1; unit < places.size(); ++unit)
            judgement.pieces += places[unit] == places[unit - 1] ? 0 : 1;
        if (judgement.beats(best_)) {
            best_ = judgement;
            places_ = std::move(places);
        }
        return judgement;
    }

    /// A card whose memory is the CPU's can grow by no more than the CPU's weights could make way for.
    void limitSharingCards(int64_t weightsOnCpu) {
        for (const MachineLane& card : machine_.lanes) {
            if (card.sharesCpuMemory)
                spare_[card.lane] = std::min(spare_[card.lane], spare_[Lane::cpu()] + weightsOnCpu);
        }
    }

    /// The room for weights depends on the staging and the activations, which depend on where the weights
    /// are. So each filling corrects the room for the next. True if one of them is the best so far.
    bool tryRecipe(const Recipe& recipe, bool isOptional = true) {
        if (isOptional && effort_ > recipeEffort && best_.shortfall == 0) return false;
        const Judgement before = best_;
        std::map<Lane, int64_t> room;
        for (const MachineLane& lane : machine_.lanes) room[lane.lane] = lane.budget;
        std::vector<Placement> previous;
        bool hasFitted = false;
        for (int round = 0; round < 12; ++round) {
            if (hasFitted && (round >= 4 || effort_ > recipeEffort)) break;
            Filling filling = fillLanes(units_.all(), recipe, room);
            if (filling.places == previous) break;
            previous = filling.places;
            hasFitted = tryPlaces(std::move(filling.places)).shortfall == 0 || hasFitted;
            limitSharingCards(filling.used[Lane::cpu()]);
            for (auto& [lane, bytes] : room) {
                // After a few rounds it only shrinks, and ever faster, so as not to go round in circles.
                const int64_t spare = spare_[lane];
                if (round < 3) {
                    bytes = filling.used[lane] + spare;
                } else if (spare < 0) {
                    bytes = filling.used[lane] + std::max(spare, -filling.used[lane] - 1) * (round - 2);
                }
            }
        }
        return best_.beats(before);
    }

    /// The fastest first, and equal ones by number.
    std::vector<MachineLane> cardsBySpeed() const {
        std::vector<MachineLane> cards;
        for (MachineLane card : machine_.lanes) {
            if (!card.lane.isGpu() || card.budget == 0) continue;
            // Cards of one make differ only by the noise of measuring them.
            const auto twin = std::ranges::find_if(cards, [&](const MachineLane& other) {
                return card.context == 0 && !card.hardware.empty() && other.hardware == card.hardware;
            });
            if (twin != cards.end()) card.rates = twin->rates;
            cards.push_back(std::move(card));
        }
        std::ranges::sort(cards, {},
                          [&](const MachineLane& card) { return std::pair(slownessOf(card), card.lane); });
        return cards;
    }

    bool hasExperts() const {
        return std::ranges::any_of(units_.all(), [](const Unit& unit) { return unit.heat > 0; });
    }

    double slownessOf(const MachineLane& card) const {
        const RunShape& shape = request_.timeShape;
        return static_cast<double>(shape.newTokens) / card.rates.bytesPerSecond +
               static_cast<double>(shape.batch * shape.context()) / card.rates.halfOperationsPerSecond;
    }

    /// So many of the fastest cards, in the order that leaves the model running from the first of equal ones
    /// to the last. Layers are filled in backwards, but experts, where one card holds all else, forwards.
    std::vector<Lane> fillingOrder(size_t count) const {
        std::vector<MachineLane> cards = cardsBySpeed();
        cards.resize(count);
        int64_t dense = 0;
        for (const Unit& unit : units_.all()) dense += unit.isDense() ? unit.bytes + unit.cache : 0;
        const int direction = hasExperts() && count > 0 && dense < cards.front().budget ? 1 : -1;
        std::ranges::sort(cards, {}, [&](const MachineLane& card) {
            return std::pair(slownessOf(card), direction * card.lane.gpuIndex());
        });
        std::vector<Lane> lanes(count);
        std::ranges::transform(cards, lanes.begin(), &MachineLane::lane);
        return lanes;
    }

    /// Fills the fewest cards that hold everything, or else all of them.
    Recipe tryFewestCards() {
        const std::vector<MachineLane> cards = cardsBySpeed();
        int64_t unplaced = 0;
        for (const Unit& unit : units_.all()) unplaced += unit.isTable ? 0 : unit.bytes + unit.cache;
        size_t count = 0;
        while (count < cards.size() && (count == 0 || unplaced > 0)) unplaced -= cards[count++].budget;
        for (;; ++count) {
            Recipe recipe{fillingOrder(count)};
            tryRecipe(recipe, false);
            bool isAllOnCards = best_.shortfall == 0;
            for (size_t unit = 0; unit < places_.size(); ++unit)
                isAllOnCards = isAllOnCards && (units_.all()[unit].isTable || places_[unit].lane.isGpu());
            if (isAllOnCards || count == cards.size()) return recipe;
            // What is tried on the way to enough cards must not use up the effort for the rest.
            effort_ = 0;
        }
    }

    /// Whatever is left off the cards runs on the CPU, but for its prompts.
    void tryPromptsOnGpu(Recipe& best) {
        const Placement sending = Placement::cpu().withPromptsOn(best.gpus.front());
        const auto canBeSent = [&](const OutlineModule& module) {
            return !module.isDormant && !module.isInferred && promptLaneOf(module, sending).isGpu();
        };
        if (std::ranges::none_of(earlier_.outline().modules(), canBeSent)) return;
        Recipe byPhase = best;
        byPhase.streamTo = Lane::cpu();
        byPhase.promptOn = best.gpus.front();
        for (const bool attentionFirst : {false, true}) {
            byPhase.attentionFirst = attentionFirst;
            if (tryRecipe(byPhase)) best = byPhase;
        }
    }

    /// The experts that the other cards do not hold are streamed to the first, which keeps the latest.
    void tryCachingOnGpu(Recipe& best) {
        Recipe caching = best;
        caching.streamTo = best.gpus.front();
        caching.streamsExperts = true;
        caching.streamToHoldsExperts = false;
        if (tryRecipe(caching)) best = caching;
    }

    /// Changes one choice at a time, keeping what helps.
    void tryRecipes() {
        Recipe recipe = tryFewestCards();
        const std::vector<Lane> gpus = recipe.gpus;
        fastestDevice_ = gpus.empty() ? Lane::cpu() : gpus.front();
        const auto tryChanging = [&](auto Recipe::* choice, const auto& value, bool isOptional = true) {
            Recipe changed = recipe;
            changed.*choice = value;
            if (tryRecipe(changed, isOptional)) recipe = changed;
        };
        const auto uses = [&](bool (Lane::*isKind)() const) {
            return std::ranges::any_of(places_, isKind, &Placement::lane);
        };
        const bool cachesExperts = hasExperts() && mayCacheExperts(earlier_.outline(), request_.fitShape);
        if (cachesExperts && uses(&Lane::isDisk)) tryChanging(&Recipe::ramHoldsExperts, false, false);
        if (!gpus.empty()) {
            if (best_.shortfall > 0 || uses(&Lane::isCpu) || uses(&Lane::isDisk)) {
                for (size_t card = 0; card < std::min<size_t>(gpus.size(), 3); ++card)
                    tryChanging(&Recipe::streamTo, gpus[card]);
            }
            if (hasExperts()) tryChanging(&Recipe::streamsExperts, false);
            if (!request_.forAccelerate && !isBeyondImproving()) tryPromptsOnGpu(recipe);
            if (cachesExperts && !isBeyondImproving()) tryCachingOnGpu(recipe);
            tryChanging(&Recipe::splitsBlocks, false);
            tryChanging(&Recipe::headMayUseGpus, false);
            if (gpus.size() > 1) tryChanging(&Recipe::gpus, fillingOrder(gpus.size() - 1));
            tryRecipe({});
        }
        if (!uses(&Lane::isDisk)) return;
        for (const Recipe::Grain grain : {Recipe::Grain::Layer, Recipe::Grain::Matrix})
            tryChanging(&Recipe::spread, grain);
    }

    bool isBeyondImproving() const {
        return best_.shortfall == 0 &&
               std::ranges::count(places_, Placement{fastestDevice_, fastestDevice_}) == std::ssize(places_);
    }

    /// Moves a few units at random for as long as that helps.
    void climbFrom(std::vector<Placement> current, const std::vector<Placement>& choices, int patience) {
        Judgement reached = tryPlaces(current);
        for (int failures = 0; failures < patience; ++failures) {
            std::vector<Placement> places = current;
            for (auto moves = random_() % 4 + 1; moves > 0; --moves) {
                Placement& moved = places[random_() % places.size()];
                if (random_() % 3 == 0) {
                    std::swap(moved, places[random_() % places.size()]);
                } else {
                    moved = choices[random_() % choices.size()];
                }
            }
            if (places == current) continue;
            const Judgement judgement = tryPlaces(places);
            if (!judgement.beats(reached)) continue;
            reached = judgement;
            current = std::move(places);
            failures = 0;
        }
    }

    /// From the best so far, from each uniform plan and some random ones, and from the best again. Several
    /// moves at once may be needed to free a lane's staging, which no single one starts towards.
    void tryMoves() {
        std::vector<Placement> choices;
        for (const MachineLane& device : machine_.lanes) {
            if (device.lane.isDisk() || (device.lane.isGpu() && device.budget == 0)) continue;
            for (const Lane lane : std::set{device.lane, Lane::cpu(), Lane::disk()})
                choices.push_back({lane, device.lane});
            if (device.lane.isGpu() && !request_.forAccelerate)
                choices.push_back(Placement::cpu().withPromptsOn(device.lane));
        }
        const int64_t end = effort_ + moveEffort;
        const auto patience = static_cast<int>(std::min<size_t>(4 * places_.size() * choices.size(), 300));
        climbFrom(places_, choices, 2 * patience);
        for (size_t turn = 0; effort_ < end && turn < 8 * choices.size(); ++turn) {
            std::vector<Placement> start(places_.size());
            for (Placement& place : start)
                place = choices[(turn < choices.size() ? turn : random_()) % choices.size()];
            climbFrom(std::move(start), choices, patience);
        }
        climbFrom(places_, choices, 4 * patience);
    }

    const Layout& earlier_;
    const Machine& machine_;
    const PlanRequest& request_;
    Holding holding_;
    Units units_;
    Lane fastestDevice_;
    int64_t effort_ = 0;
    std::map<Lane, int64_t> spare_;
    /// Seeded, so that the same request gives the same plan.
    std::mt19937 random_{1};
    Judgement best_;
    std::vector<Placement> places_;
};

/// Without a GPU or a pin there is nothing to search for, if it all fits in RAM.
std::optional<Layout> whollyInRam(const Layout& earlier, const Machine& machine, const PlanRequest& request) {
    const Outline& outline = earlier.outline();
    const MachineLane* cpu = machine.find(Lane::cpu());
    int64_t bytes = outline[rootModule].bytes;
    for (const ModuleId part : outline.dormantParts()) bytes -= outline[part].bytes;
    if (machine.gpuCount() > 0 || cpu == nullptr || bytes > cpu->budget ||
        std::ranges::any_of(earlier.placements(), &Placement::pinned))
        return std::nullopt;
    std::vector<Placement> placements = earlier.placements();
    for (ModuleId id = 0; id < outline.size(); ++id) {
        if (!outline[id].tensors.empty())
            placements[id] = request.precisions.applyTo(placements[id].at({Lane::cpu(), Lane::cpu()}), id);
    }
    Layout layout = Layout::of(outline, std::move(placements));
    if (!Fit(layout, machine, request.fitShape).fits()) return std::nullopt;
    return layout;
}

/// Leaves room to fetch each streamed block once for a long prompt, and to check guesses, unless no plan has
/// that room.
FastestSearch::Found search(const Layout& earlier, const Machine& machine, const PlanRequest& request) {
    FastestSearch::Found found = FastestSearch(earlier, machine, request, Holding::Always).run();
    const Outline& outline = earlier.outline();
    if (found.judgement.shortfall == 0 ||
        (chunksOf(outline, request.fitShape) == 1 && !mayDraft(outline, request.fitShape)))
        return found;
    return FastestSearch(earlier, machine, request, Holding::Never).run();
}

/// Whether the cache is large enough beside the cards to be keeping weights off them.
bool cacheCrowdsTheCards(const Layout& layout, const Machine& machine, const RunShape& shape) {
    const Outline& outline = layout.outline();
    int64_t cache = 0;
    int64_t cards = 0;
    bool isAllOnCards = true;
    for (ModuleId id = 0; id < outline.size(); ++id) {
        if (hasPlaceableCache(outline[id]))
            cache += cacheBytes(outline[id], shape, layout[id].cache.precision);
        if (outline[id].demands.takesRows && !outline[id].demands.gathersRows && !outline[id].isDormant)
            isAllOnCards = isAllOnCards && layout[id].lane.isGpu();
    }
    for (const MachineLane& lane : machine.lanes) cards += lane.lane.isGpu() ? lane.budget : 0;
    return cards > 0 && !isAllOnCards && 8 * cache > cards;
}

Layout withCachesInRam(const Layout& earlier) {
    std::vector<Placement> placements = earlier.placements();
    for (Placement& placement : placements)
        placement.cache.isInRam = placement.cache.isInRam || !placement.pinned;
    return Layout::of(earlier.outline(), std::move(placements));
}

}  // namespace

Layout placeFastest(const Layout& earlier, const Machine& machine, const PlanRequest& request) {
    if (auto layout = whollyInRam(earlier, machine, request)) return std::move(*layout);
    FastestSearch::Found found = search(earlier, machine, request);
    if (request.cacheInRam || request.forAccelerate ||
        !cacheCrowdsTheCards(found.layout, machine, request.fitShape))
        return std::move(found.layout);
    FastestSearch::Found inRam = search(withCachesInRam(earlier), machine, request);
    inRam.judgement.seconds *= 1 + cacheInRamCost;
    const bool isBetter =
        inRam.judgement.shortfall == 0 && inRam.layout.usesGpus() && inRam.judgement.beats(found.judgement);
    return std::move(isBetter ? inRam.layout : found.layout);
}

}  // namespace layerlane
