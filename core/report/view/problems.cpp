#include "core/report/view/problems.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/stored_summary.h"
#include "core/report/view/cache_card.h"

namespace layerlane {
namespace {

using Fix = Problem::Fix;

/// A fix for speed must gain at least this.
constexpr double worthwhile = 1.1;

bool computesOn(const Layout& layout, Lane lane) {
    return std::ranges::count(layout.placements(), lane, &Placement::runsOn) > 0;
}

bool isDiskBound(const Situation& situation) {
    return situation.prediction.token.limit.kind == PredictedPass::Limit::Kind::Reading;
}

/// Gives every module this precision, unless it has one that is later in the list of precisions.
Layout noFinerThan(Precision precision, const Layout& layout) {
    std::vector<Placement> placements = layout.placements();
    for (Placement& placement : placements) placement.precision = std::max(placement.precision, precision);
    return Layout::of(layout.outline(), std::move(placements));
}

class ProblemFinder {
public:
    ProblemFinder(const Situation& now, const Machine& roomiest, const std::optional<RunReview>& review,
                  const SampleNeed& sample)
        : now_(now), roomiest_(roomiest), review_(review ? &*review : nullptr), sample_(sample) {}

    std::vector<Problem> find() {
        try {
            now_.layout.requireLanes(now_.machine);
        } catch (const InputError& error) {
            return {{Problem::Kind::MissingGpu, error.what(),
                     Fix{"Move to the CPU", withoutMissingGpus(now_.plan, now_.machine)}}};
        }
        if (sample_.isPastLimit())
            problems_.push_back({Problem::Kind::SampleTooLong,
                                 concat("With its new tokens, the sample is past the model's limit of ",
                                        sample_.limit, " tokens. Shorten it.")});
        if (!now_.fit.fits()) addOverBudget();
        for (const MachineLane& lane : now_.machine.lanes) {
            if (lane.lane.isGpu() && !computesOn(now_.layout, lane.lane)) addIdleGpu(lane.lane);
        }
        if (review_ != nullptr && review_->times) {
            if (review_->times->isHeldUpByDisk())
                addDiskBound(review_->diskBytes, concat(", and the last run waited for it for ",
                                                        formatSeconds(review_->times->disk), " of ",
                                                        formatSeconds(review_->times->total())));
        } else if (now_.prediction.isKnown() && isDiskBound(now_)) {
            addDiskBound(now_.prediction.token.diskBytes, "");
        }
        if (now_.fit.fits() && now_.prediction.isKnown() && now_.prediction.generates) addSlowPrompt();
        if (review_ != nullptr && !review_->deviation.empty())
            problems_.push_back({Problem::Kind::OffPrediction, review_->deviation});
        // llama.cpp always keeps a table in RAM, and a copy of it for a head on a card.
        if (now_.outline().naming() != Naming::Gguf) addSplitTies();
        return std::move(problems_);
    }

private:
    void addSplitTies() {
        std::map<std::string_view, std::vector<ModuleId>> ties;
        for (ModuleId id = 0; id < now_.outline().size(); ++id) {
            for (const OutlineTensor& tensor : now_.outline()[id].tensors) {
                if (tensor.isTied && !now_.outline()[id].isDormant) ties[tensor.storage].push_back(id);
            }
        }
        for (const auto& [storage, owners] : ties) addSplitTie(owners);
    }

    const Situation& best() {
        if (!best_) best_ = now_.with(now_.replanned());
        return *best_;
    }

    bool gains(const Situation& other) const {
        return other.fit.fits() && other.secondsPerToken() * worthwhile < now_.secondsPerToken();
    }

    std::string gainOf(const Situation& other) const {
        return describeSpeedChange(now_.secondsPerToken(), other.secondsPerToken());
    }

    /// The default budgets, where those are higher, and the best plan within them.
    std::optional<std::pair<Fix, Situation>> withRoomierBudgets() const {
        Fix fix;
        Machine machine = now_.machine;
        std::vector<std::string> raised;
        for (MachineLane& lane : machine.lanes) {
            const MachineLane* roomy = roomiest_.find(lane.lane);
            if (roomy == nullptr || roomy->budget <= lane.budget) continue;
            lane.budget = fix.budgets[lane.lane] = roomy->budget;
            raised.push_back(concat(formatBytes(lane.budget), " on ", lane.lane.label()));
        }
        if (raised.empty()) return std::nullopt;
        const Situation roomier(now_.outline(), now_.plan, machine, now_.workload, now_.fusedOutline);
        fix.label = "Allow " + join(raised, ", ");
        fix.plan = roomier.replanned();
        return std::pair(fix, roomier.with(*fix.plan));
    }

    /// The best plan at the finest precision that frees the model from the disk. If none does, at the finest
    /// one that gains anything.
    std::optional<std::pair<Precision, Situation>> inFewerBits() const {
        int64_t memory = 0;
        for (const MachineLane& lane : now_.machine.lanes) memory += lane.lane.isDisk() ? 0 : lane.budget;
        const int64_t bytesNow = StoredSummary(now_.layout, rootModule).bytes();
        std::optional<std::pair<Precision, Situation>> finest;
        for (const Precision precision :
             {Precision::Int8, Precision::Q6_K, Precision::Q5_K, Precision::Q4_K}) {
            const Layout layout = noFinerThan(precision, now_.layout);
            // Planning is slow, so it is left out where the size alone shows that it cannot help.
            const int64_t bytes = StoredSummary(layout, rootModule).bytes();
            if (bytes >= bytesNow || (finest && bytes > memory)) continue;
            const Situation stored = now_.with(layout.toPlan());
            const Situation planned = stored.with(stored.replanned());
            if (!gains(planned)) continue;
            if (!isDiskBound(planned)) return std::pair(precision, planned);
            if (!finest) finest.emplace(precision, planned);
        }
        return finest;
    }

    /// The ways to make the plan fit by changing only how its cache is kept.
    std::vector<Fix> cacheFixes() const {
        Situation inRam = now_;
        bool holdsCache = false;
        for (const Lane lane : now_.fit.overBudget()) {
            holdsCache = holdsCache || CacheCard::of(now_, lane).value_or(CacheCard()).isPlaceable;
            if (auto moved = withCacheMoved(inRam, lane, Lane::cpu().on(lane.host())))
                inRam = inRam.with(std::move(*moved));
        }
        if (!holdsCache) return {};
        const auto inEightBits = [](const Situation& situation) {
            return situation.with(withCacheAs(situation.plan, situation.layout, CachePrecision::Int8));
        };
        std::vector<Fix> fixes;
        const auto offer = [&](const char* label, const Situation& changed) {
            if (changed.fit.fits()) fixes.push_back({label, changed.plan});
        };
        offer("Keep the cache in RAM", inRam);
        offer("Store the cache as int8", inEightBits(now_));
        if (fixes.empty()) offer("Keep the cache in RAM as int8", inEightBits(inRam));
        return fixes;
    }

    void addOverBudget() {
        Problem problem{Problem::Kind::OverBudget, now_.fit.describeShortfall(), {}, cacheFixes()};
        if (best().fit.fits()) {
            problem.fix = Fix{"Auto-place", best().plan};
        } else if (!problem.alternatives.empty()) {
            problem.fix = problem.alternatives.front();
            problem.alternatives.erase(problem.alternatives.begin());
        } else if (const int64_t context = longestContext(best().layoutInMemory(), now_.machine,
                                                          now_.workload, now_.workload.context);
                   context > now_.workload.maxNewTokens && context >= sample_.tokens) {
            problem.text += " No plan has room for this context.";
            problem.fix = Fix{concat("Plan for ", context, " tokens"), best().plan, {}, context};
        } else if (const auto roomier = withRoomierBudgets(); roomier && roomier->second.fit.fits()) {
            problem.text += " No plan fits these budgets.";
            problem.fix = roomier->first;
        } else {
            problem.text +=
                " No plan fits: unpin modules, make the batch smaller, or plan for a larger machine.";
        }
        problems_.push_back(std::move(problem));
    }

    void addIdleGpu(Lane gpu) {
        // A card that the planner would leave idle too is not needed.
        if (!best().fit.fits() || !computesOn(best().layout, gpu) ||
            best().prediction.totalSeconds() >= now_.prediction.totalSeconds())
            return;
        std::string text = concat(gpu.label(), " is idle: nothing runs on it.");
        if (now_.prediction.isKnown())
            text += concat(
                " With it, the run is predicted to be ",
                describeSpeedChange(now_.prediction.totalSeconds(), best().prediction.totalSeconds()), ".");
        problems_.push_back(
            {Problem::Kind::IdleGpu, std::move(text), Fix{"Use " + gpu.label(), best().plan}});
    }

    void addDiskBound(int64_t bytes, const std::string& wait) {
        Problem problem{Problem::Kind::DiskBound,
                        concat("The disk sets the pace: ", formatBytes(bytes), " is read for every ",
                               now_.prediction.unit(), wait, ". ")};
        if (gains(best())) {
            problem.text += concat("Another plan is ", gainOf(best()), ".");
            problem.fix = Fix{"Auto-place", best().plan};
        } else if (const auto roomier = withRoomierBudgets(); roomier && gains(roomier->second)) {
            problem.text += concat("With a higher budget it is ", gainOf(roomier->second), ".");
            problem.fix = roomier->first;
        } else if (const auto smaller = inFewerBits()) {
            const std::string type = typeName(smaller->first);
            problem.text += concat("As ", type, " it is ", gainOf(smaller->second),
                                   ", at a cost in accuracy that Verify measures.");
            problem.fix = Fix{"Store as " + type, smaller->second.plan};
        } else {
            problem.text += "Only more memory or a faster disk would help.";
        }
        problems_.push_back(std::move(problem));
    }

    void addSlowPrompt() {
        constexpr double longWait = 60;
        const PredictedPass& prompt = now_.prediction.prompt;
        if (prompt.seconds() < longWait) return;
        Problem problem{Problem::Kind::SlowPrompt,
                        concat("A prompt of ", Speed::of(now_.prediction).promptTokens, " tokens takes ",
                               formatWait(prompt.seconds()), " before the first token, limited by ",
                               prompt.limit.describe(), ".")};
        if (best().fit.fits() && best().prediction.prompt.seconds() * worthwhile < prompt.seconds())
            problem.fix = Fix{"Auto-place", best().plan};
        problems_.push_back(std::move(problem));
    }

    void addSplitTie(const std::vector<ModuleId>& owners) {
        const Outline& outline = now_.outline();
        std::set<Lane> lanes;
        std::vector<std::string> places;
        for (const ModuleId owner : owners) {
            lanes.insert(now_.layout[owner].lane);
            places.push_back(concat(outline.shortName(owner), " on ", now_.layout[owner].lane.label()));
        }
        if (lanes.size() < 2) return;

        const bool isHeldTwice = lanes.size() - lanes.count(Lane::disk()) > 1;
        const auto together = [&](Lane lane) {
            return now_.with(movedToLane(now_.plan, now_.layout, owners, lane));
        };
        const auto fitting =
            std::ranges::find_if(lanes, [&](Lane lane) { return together(lane).fit.fits(); });
        const Lane lane = fitting != lanes.end() ? *fitting : *lanes.rbegin();
        problems_.push_back({Problem::Kind::SplitTie,
                             concat(join(places, " and "), " share their weights, which are ",
                                    isHeldTwice ? "therefore held twice."
                                                : "read from the disk although they are in memory."),
                             Fix{"Keep together on " + lane.label(), together(lane).plan}});
    }

    const Situation& now_;
    const Machine& roomiest_;
    const RunReview* review_;
    SampleNeed sample_;
    std::optional<Situation> best_;
    std::vector<Problem> problems_;
};

void addPromise(Fix& fix, const Situation& now) {
    Machine machine = now.machine;
    for (MachineLane& lane : machine.lanes) {
        if (fix.budgets.contains(lane.lane)) lane.budget = fix.budgets.at(lane.lane);
    }
    Workload workload = now.workload;
    workload.context = fix.context.value_or(workload.context);
    const Situation fixed(now.outline(), fix.plan.value_or(now.plan), machine, workload, now.fusedOutline);
    if (fixed.prediction.isKnown()) fix.promise = Speed::of(fixed.prediction).describe();
}

}  // namespace

std::vector<Problem> findProblems(const Situation& now, const Machine& roomiest,
                                  const std::vector<std::string>& unknowns,
                                  const std::optional<RunReview>& review, const SampleNeed& sample) {
    std::vector<Problem> problems = ProblemFinder(now, roomiest, review, sample).find();
    for (Problem& problem : problems) {
        if (problem.fix) addPromise(*problem.fix, now);
        for (Fix& fix : problem.alternatives) addPromise(fix, now);
    }
    for (const std::string& unknown : unknowns) problems.push_back({Problem::Kind::Unknown, unknown});
    return problems;
}

}  // namespace layerlane
