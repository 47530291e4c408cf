#include "core/plan/planners/spreading.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "core/plan/cost/prediction.h"
#include "core/plan/planners/speedup_choice.h"
#include "core/plan/stored_form.h"

namespace layerlane {
namespace {

/// Another computer has to be awake, and to have its copy of the model. So using any must gain this much.
constexpr double leastGainOfOtherHosts = 1.05;
/// How often the blocks are dealt again, after a computer has turned out to have room for fewer.
constexpr int mostDeals = 5;

/// The memory that a deal counts on.
enum class Tier : uint8_t { Gpus, GpusAndRam };

/// Plans one computer's share. Like computers with like blocks get the same plan, which is made only once.
class SharePlanner {
public:
    SharePlanner(const Machine& machine, const PlanRequest& request) : machine_(machine), request_(request) {}

    /// Those of its modules that need a place, in order.
    const std::vector<Placement>& placementsOf(const HostShare& share) {
        PlanRequest request = request_;
        request.fitShape = share.narrowed(request.fitShape);
        request.timeShape = share.narrowed(request.timeShape);
        request.precisions = request.precisions.narrowedTo(share);
        const Outline& outline = share.layout().outline();
        // A guess made with stand-ins would cross every link, which one computer's plan cannot allow for.
        if (request.fitShape.speedups.draft == DraftChoice::Auto && !outline.draft())
            request.fitShape.speedups.draft = request.timeShape.speedups.draft = DraftChoice::Lookup;
        const Machine computer = machine_.of(share.host());
        std::vector<Placement>& known = plans_[{dumpJson(computer.toJson()), likenessOf(share, request)}];
        if (!known.empty()) return known;
        const Layout layout = placeFastestWithSpeedups(share.layout(), computer, request);
        for (ModuleId id = 0; id < outline.size(); ++id) {
            if (outline[id].needsPlace()) known.push_back(layout[id]);
        }
        return known;
    }

private:
    /// Figures that two shares agree in only if the same plan suits both.
    static std::vector<int64_t> likenessOf(const HostShare& share, const PlanRequest& request) {
        const Layout& layout = share.layout();
        // These make each block one of its own.
        const bool isUnlike = !request.timeShape.routing.isEmpty() || request.precisions.dependOnLanes() ||
                              std::ranges::any_of(layout.placements(), &Placement::pinned);
        std::vector<int64_t> figures;
        for (ModuleId id = 0; id < layout.outline().size(); ++id) {
            const OutlineModule& module = layout.outline()[id];
            if (module.demands.isElsewhere) continue;
            const Placement place = request.precisions.applyTo(layout[id], id);
            figures.insert(figures.end(),
                           {isUnlike ? static_cast<int64_t>(share.ids()[id]) : -1, module.bytes,
                            cacheBytes(module, request.fitShape), static_cast<int64_t>(place.precision),
                            static_cast<int64_t>(place.cache.precision), place.cache.isInRam ? 1 : 0});
        }
        if (isUnlike) figures.insert(figures.end(), share.host().name().begin(), share.host().name().end());
        return figures;
    }

    const Machine& machine_;
    const PlanRequest& request_;
    std::map<std::pair<std::string, std::vector<int64_t>>, std::vector<Placement>> plans_;
};

class Spreader {
public:
    Spreader(const Layout& earlier, const Machine& machine, const PlanRequest& request)
        : earlier_(earlier),
          outline_(earlier.outline()),
          blocks_(outline_[outline_.blockList()].children),
          machine_(machine),
          request_(request) {
        for (const ModuleId block : blocks_) {
            const auto parts = std::span(earlier.placements()).subspan(block, outline_[block].end - block);
            pinned_.push_back(std::ranges::any_of(parts, &Placement::pinned)
                                  ? std::optional(earlier[block].host())
                                  : std::nullopt);
        }
    }

    Layout run() {
        Candidate alone = judge(dealt({{Host(), blocks_.size()}}));
        std::optional<Candidate> best;
        const auto consider = [&](std::optional<Candidate> other) {
            if (other && (!best || other->beats(*best))) best = std::move(other);
        };
        for (const Tier tier : {Tier::Gpus, Tier::GpusAndRam}) {
            consider(withoutIdleHosts(takersOf(tier), tier));
            if (chunksOf(outline_, request_.timeShape) > 1) consider(fill(takersOf(tier), tier, true));
        }
        alone.seconds /= leastGainOfOtherHosts;
        return std::move(best && best->beats(alone) ? best->layout : alone.layout);
    }

private:
    /// How many of the blocks that are not pinned each computer gets.
    using Counts = std::map<Host, size_t>;

    struct Candidate {
        Layout layout;
        int64_t shortfall = 0;
        double seconds = 0;
        /// The bytes that each lane keeps of the weights that a token reads.
        std::map<Lane, int64_t> weights;

        bool beats(const Candidate& other) const {
            return std::pair(shortfall, seconds) < std::pair(other.shortfall, other.seconds);
        }
    };

    /// A computer that has memory of some tier.
    struct Taker {
        Host host;
        /// How many blocks that memory is taken to hold, and how many blocks a second it gets through.
        size_t room = 0;
        double speed = 0;
    };

    static bool isOfTier(Lane lane, Tier tier) {
        return lane.isGpu() || (lane.isCpu() && tier == Tier::GpusAndRam);
    }

    /// What a module and its cache take on a lane of that tier, at the least.
    int64_t bytesOf(ModuleId root, Tier tier) const {
        const Placement place = tier == Tier::Gpus ? Placement::gpu(0) : Placement::cpu();
        const bool packs = request_.fitShape.speedups.pack != PackChoice::Off;
        int64_t bytes = 0;
        earlier_.forEachKind(root, [&](ModuleId id, int64_t copies) {
            Placement there = request_.precisions.applyTo(earlier_[id].at(place), id);
            there.packing = packs ? Packing::Everywhere : Packing::Nowhere;
            bytes += copies * (storedBytes(outline_[id], there) +
                               cacheBytes(outline_[id], request_.fitShape, there.cache.precision));
        });
        return bytes;
    }

    int64_t bytesOfBlock(Tier tier) const {
        return std::max<int64_t>(bytesOf(outline_.blockList(), tier) / std::ssize(blocks_), 1);
    }

    /// The fastest first, and this computer first among equals. Their room errs on the high side.
    std::vector<Taker> takersOf(Tier tier) const {
        const int64_t blockBytes = bytesOfBlock(tier);
        std::map<Host, std::pair<double, double>> bytesAndSeconds;
        for (const MachineLane& lane : machine_.lanes) {
            if (!isOfTier(lane.lane, tier) || lane.budget == 0 ||
                (lane.sharesCpuMemory && tier == Tier::GpusAndRam))
                continue;
            auto& [bytes, seconds] = bytesAndSeconds[lane.lane.host()];
            const auto usable = static_cast<double>(lane.budget - std::min(lane.reserve, lane.budget / 9));
            bytes += usable;
            seconds += usable / lane.rates.bytesPerSecond;
        }
        std::vector<Taker> takers;
        for (const auto& [host, own] : bytesAndSeconds) {
            int64_t room = std::llround(own.first);
            if (host.isHere()) room -= bytesOf(outline_.layers().back(), tier);
            const auto pinned = std::ranges::count(pinned_, std::optional(host));
            takers.push_back({host, static_cast<size_t>(std::max<int64_t>(room / blockBytes - pinned, 0)),
                              own.first / own.second / static_cast<double>(blockBytes)});
        }
        // Computers of one make differ only by the noise of measuring them.
        std::ranges::sort(takers, {}, [](const Taker& taker) {
            return std::pair(-taker.speed * (taker.host.isHere() ? 1.15 : 1), taker.host);
        });
        return takers;
    }

    /// Fills the takers in their order, or else gives each blocks by its speed, which suits a pipeline. What
    /// none has room for is shared out by their room.
    Counts countsFor(const std::vector<Taker>& takers, bool bySpeed) const {
        Counts counts;
        const auto loadOf = [&](const Taker& taker) {
            const auto next = static_cast<double>(counts[taker.host] + 1);
            const bool isFull = counts[taker.host] >= taker.room;
            return std::pair(isFull, isFull    ? next / (static_cast<double>(taker.room) + 0.1)
                                     : bySpeed ? next / taker.speed
                                               : 0);
        };
        for (auto left = std::ranges::count(pinned_, std::optional<Host>()); left > 0; --left)
            ++counts[std::ranges::min_element(takers, {}, loadOf)->host];
        return counts;
    }

    /// The computers take their blocks in a row, this one first.
    std::vector<Host> dealt(Counts counts) const {
        std::vector<Host> hosts;
        auto next = counts.begin();
        for (const std::optional<Host>& pinned : pinned_) {
            if (pinned) {
                hosts.push_back(*pinned);
                continue;
            }
            while (next->second == 0) ++next;
            --next->second;
            hosts.push_back(next->first);
        }
        return hosts;
    }

    std::optional<Candidate> fill(std::vector<Taker> takers, Tier tier, bool bySpeed) {
        std::optional<Candidate> best;
        const int64_t blockBytes = bytesOfBlock(tier);
        Counts before;
        for (int deal = 0; deal < mostDeals && !takers.empty(); ++deal) {
            Counts counts = countsFor(takers, bySpeed);
            if (counts == std::exchange(before, counts)) break;
            Candidate candidate = judge(dealt(counts));
            for (Taker& taker : takers) {
                int64_t spilt = 0;
                for (const auto& [lane, bytes] : candidate.weights)
                    spilt += lane.host() == taker.host && !isOfTier(lane, tier) ? bytes : 0;
                const auto tooMany = static_cast<size_t>((spilt + blockBytes - 1) / blockBytes);
                if (tooMany > 0) taker.room = counts[taker.host] - std::min(tooMany, counts[taker.host]);
            }
            if (!best || candidate.beats(*best)) best = std::move(candidate);
        }
        return best;
    }

    /// Leaves out one computer after another while that helps: each time, the one whose blocks take longest.
    std::optional<Candidate> withoutIdleHosts(std::vector<Taker> takers, Tier tier) {
        std::optional<Candidate> best = fill(takers, tier, false);
        while (best && takers.size() > 1) {
            const std::vector<Host> hosts = hostsOfBlocks(best->layout);
            const auto secondsPerBlock = [&](const Taker& taker) {
                const auto count = static_cast<double>(std::ranges::count(hosts, taker.host));
                if (taker.host.isHere() || count == 0) return 0.0;
                return 1 / taker.speed + 2 * machine_.linkTo(taker.host).delaySeconds / count;
            };
            const auto slowest = std::ranges::max_element(takers, {}, secondsPerBlock);
            if (secondsPerBlock(*slowest) == 0) break;
            takers.erase(slowest);
            std::optional<Candidate> fewer = fill(takers, tier, false);
            if (!fewer || !fewer->beats(*best)) break;
            best = std::move(fewer);
        }
        return best;
    }

    Layout placed(const std::vector<Host>& blocks) {
        std::set<Host> hosts(blocks.begin(), blocks.end());
        hosts.emplace();
        std::vector<Placement> placements = earlier_.placements();
        if (hosts.size() == 1) {
            for (Placement& placement : placements) placement = placement.onHost({});
            if (!alone_)
                alone_ = placeFastestWithSpeedups(Layout::of(outline_, std::move(placements)),
                                                  machine_.of({}), request_);
            return *alone_;
        }
        for (const Host host : hosts) {
            const HostShare share(earlier_, blocks, host);
            auto own = shares_.placementsOf(share).begin();
            for (size_t id = 0; id < share.ids().size(); ++id) {
                if (share.layout().outline()[id].needsPlace())
                    placements[share.ids()[id]] = (own++)->onHost(host);
            }
        }
        return Layout::of(outline_, std::move(placements));
    }

    Candidate judge(const std::vector<Host>& blocks) {
        Candidate candidate{placed(blocks)};
        const Layout& layout = candidate.layout;
        const Fit fit(layout, machine_, request_.fitShape);
        for (const Lane lane : fit.overBudget()) candidate.shortfall -= fit.lanes().at(lane).spare();
        candidate.seconds = Prediction(layout, machine_, request_.timeShape, &fit).totalSeconds();
        for (const ModuleId layer : outline_.layers()) {
            layout.forEachKind(layer, [&](ModuleId id, int64_t copies) {
                if (!outline_[id].demands.gathersRows)
                    candidate.weights[layout[id].lane] += copies * storedBytes(outline_[id], layout[id]);
            });
        }
        return candidate;
    }

    const Layout& earlier_;
    const Outline& outline_;
    const std::vector<ModuleId>& blocks_;
    const Machine& machine_;
    const PlanRequest& request_;
    /// For each block, the computer that it must stay on.
    std::vector<std::optional<Host>> pinned_;
    /// The plan for this computer alone, once it has been made.
    std::optional<Layout> alone_;
    SharePlanner shares_{machine_, request_};
};

}  // namespace

Layout spreadFastest(const Layout& earlier, const Machine& machine, const PlanRequest& request) {
    return Spreader(earlier, machine, request).run();
}

}  // namespace layerlane
