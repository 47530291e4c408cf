#include "core/engine/engine.h"

#include <ATen/Parallel.h>

#include "core/base/log.h"
#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/device/devices.h"
#include "core/device/gpu_backend.h"
#include "core/device/host_allocator.h"
#include "core/device/memory.h"
#include "core/engine/batches/samples.h"
#include "core/engine/measure/rate_probes.h"
#include "core/engine/open/fused_fit.h"
#include "core/kernels/cpu/threads.h"
#include "core/plan/cost/attention_memory.h"
#include "core/plan/cost/fit.h"
#include "core/plan/planners/fused_plan.h"

namespace layerlane {
namespace {

/// A budget that the user set is never broken, and RAM runs out by killing a process. A GPU refuses cleanly,
/// so one that is only predicted to be too full gets its chance.
void checkBudgets(const Fit& fit, const MachineSettings& settings, const std::string& source) {
    for (const Lane lane : fit.overBudget()) {
        if (lane.isGpu() && !settings.budgets.contains(lane)) continue;
        throw InputError(concat(source, " does not fit. ", fit.describeShortfall(),
                                " Move modules to another lane, shorten the input, or raise the budget."));
    }
    if (!fit.fits()) warn(concat(source, " may not fit. ", fit.describeShortfall()));
}

/// Why the caches of a run under one layout cannot go on under another; empty if they can. A layer's cache
/// stays on its old device until the layer next runs, which is after the new weights have arrived there.
std::string whyCachesCannotStay(const Layout& before, const Layout& after, const Fit& fit,
                                const MachineSettings& settings, const RunShape& shape) {
    if (stagesOf(before) != stagesOf(after)) return "A block changes computers only between runs.";
    std::map<Lane, int64_t> leaving;
    for (ModuleId id = 0; id < after.outline().size(); ++id) {
        const OutlineModule& module = after.outline()[id];
        if (hasPlaceableCache(module) && before[id].cache.precision != after[id].cache.precision)
            return "The KV cache keeps its type until the run ends.";
        if (const Lane lane = cacheLaneOf(module, before[id]); lane != cacheLaneOf(module, after[id]))
            leaving[lane] += cacheBytes(module, shape, before[id].cache.precision);
    }
    for (const auto& [lane, bytes] : leaving) {
        const auto use = fit.lanes().find(lane);
        if (bytes == 0 || use == fit.lanes().end() || use->second.total() + bytes <= use->second.budget)
            continue;
        if (lane.isGpu() && !settings.budgets.contains(lane)) continue;
        return concat(lane.label(), " has no room for the new plan beside ", formatBytes(bytes),
                      " of KV cache that has yet to leave it.");
    }
    return "";
}

/// A conversation's cache is kept if the plan has room for it, wherever it may be now.
bool suitsKeptSession(const OpenModel& model, const Layout& after, const Fit& fit,
                      const MachineSettings& settings, const RunShape& shape) {
    const std::optional<Plan> plan = model.plan();
    const Session* kept = model.keptSession();
    if (!plan || kept == nullptr || kept->capacity() > shape.context() ||
        kept->chunkTokens() != shape.chunkTokens)
        return false;
    const Layout before(model.outline(), *plan);
    return (!kept->awaitsMove() || before.placesAlike(after)) &&
           whyCachesCannotStay(before, after, fit, settings, shape).empty();
}

/// Budgets date from the start, and other programs may have taken memory since. Gives the RAM that the plan
/// would leave now, without a cache of experts.
int64_t checkRamNow(const Loading& loading, int simulatedGpusInUse) {
    const bool isSimulated = !loading.settings.simulatedGpus.empty();
    int64_t available = hostMemory().available + readMemory(c10::kCPU).total;
    for (int gpu = 0; gpu < simulatedGpusInUse; ++gpu)
        available += readMemory(deviceOf(Lane::gpu(gpu))).total;
    int64_t needed = 0;
    for (const auto& [lane, use] : loading.lanes) {
        if (lane.isCpu() || (lane.isGpu() && isSimulated))
            needed += std::min(use.total() - (lane.isCpu() ? use.experts : 0), use.budget);
    }
    if (needed <= available) return available - needed;
    const std::string message =
        concat(isSimulated ? "Simulated GPUs keep their contents in RAM, so the" : "The", " plan needs ",
               formatBytes(needed), " of RAM where ", formatBytes(available),
               " is available now. Move modules to the disk lane, or close other programs.");
    // Someone who sets a budget above their RAM may be counting on swap.
    if (isSimulated || !loading.settings.budgets.contains(Lane::cpu())) throw InputError(message);
    warn(message);
    return 0;
}

SpareMemory spareMemoryOf(const Loading& loading, int64_t freeRam) {
    SpareMemory spare{.forExperts = loading.expertCaches};
    // A cache is not worth the last of the RAM.
    for (const auto& [lane, use] : loading.lanes)
        spare.forUnpacked[lane] = lane.isCpu() ? std::min(use.spare(), freeRam / 16 * 15) : use.spare();
    return spare;
}

void checkRoomForTokenizer(const OpenModel& model, const Machine& machine) {
    const int64_t needed = model.outline().tokenizerMemory().whileLoading;
    const MachineLane* cpu = machine.find(Lane::cpu());
    if (cpu != nullptr && needed > cpu->budget)
        throw InputError(concat("Loading the model's tokenizer takes ", formatBytes(needed),
                                " on the CPU, whose budget is ", formatBytes(cpu->budget),
                                ". Raise the budget."));
}

/// A prediction could be too low, and then a run is to fail rather than break a budget that the user set.
void holdGpusTo(const std::map<Lane, int64_t>& budgets) {
    for (int index = 0; index < gpuCount(); ++index) {
        const auto budget = budgets.find(Lane::gpu(index));
        // A lane with no budget at all is not used, and a limit would open a context on it.
        const bool isHeld = budget != budgets.end() && budget->second > 0;
        currentGpus()->limit(index, isHeld ? std::optional(budget->second) : std::nullopt);
    }
}

}  // namespace

Engine::Engine(int threads) : cluster_(threads) {
    countHostMemory();
    if (threads > 0) at::set_num_threads(threads);
    makeWayForOtherPrograms(threads == 0);
    machine_ = detectMachine();
}

Engine::~Engine() {
    model_.reset();
    if (!simulatedGpus_.empty()) simulateGpus({});
}

void Engine::calibrate(Measure measure, const MachineSettings& settings, const Progress& progress) {
    calibrate(measure, settings, progress, model_ ? model_->tensors() : std::vector<TensorLocation>());
}

void Engine::calibrate(Measure measure, const MachineSettings& settings, const Progress& progress,
                       const std::vector<TensorLocation>& tensors) {
    // While simulated GPUs stand in for the real ones, those cannot be reached.
    MachineSettings limits = settings.forRunningOn(machine_);
    if (!simulatedGpus_.empty()) limits.simulatedGpus = simulatedGpus_;
    layerlane::calibrate(machine_, machine_.with(limits), tensors, measure, progress);
}

Measure Engine::worthMeasuring() const {
    return model_ && model_->outline()[rootModule].bytes >= smallestProbedCheckpoint ? Measure::WhatIsMissing
                                                                                     : Measure::Never;
}

OpenModel& Engine::open(const ModelReference& reference, const Progress& progress, Download download) {
    auto opened = std::make_unique<OpenModel>(reference, progress, download);
    close();
    model_ = std::move(opened);
    return *model_;
}

OpenModel& Engine::use(const ModelReference& reference, const Progress& progress, Download download) {
    const bool isOpen = model_ && model_->reference() == reference &&
                        (download == Download::Nothing || !model_->awaitsDownload());
    return isOpen ? *model_ : open(reference, progress, download);
}

void Engine::close() {
    model_.reset();
    cluster_.closeModel();
    budgets_.clear();
    holdGpusTo({});
    releaseCachedMemory();
}

OpenModel& Engine::requireModel() const {
    if (!model_) throw Error("No model is open.");
    return *model_;
}

void Engine::connect(const AddedHost& host, const MachineSettings& settings, const Progress& progress) {
    keepOnly(settings);
    cluster_.hosts().lead(progress, [&](const Progress& /*watched*/) {
        cluster_.add(host, settings, requireModel(), worthMeasuring());
    });
}

void Engine::connect(const Plan& plan, const MachineSettings& settings, const Progress& progress) {
    keepOnly(settings);
    for (const AddedHost& added : settings.hosts) {
        const auto isThere = [&](const auto& entry) { return entry.second.host() == added.host; };
        if (std::ranges::any_of(plan.entries(), isThere)) connect(added, settings, progress);
    }
}

RunSchedule Engine::schedule(const Workload& workload, const MachineSettings& planned) {
    OpenModel& model = requireModel();
    const Machine machine = this->machine().with(planned.forRunningOn(machine_));
    checkRoomForTokenizer(model, machine);
    requireRoomForPrompts(model, workload, machine);
    return RunSchedule::fromWorkload(model, workload);
}

void Engine::place(const Plan& plan, const MachineSettings& planned, const RunShape& shape,
                   const std::string& source, const Progress& progress, Moment moment) {
    Dispatcher& dispatcher = requireModel().dispatcher();
    const MachineSettings settings = planned.forRunningOn(machine_);
    const Layout layout(model_->outline(), plan, source);
    // During a run, a computer that is new to the plan is refused below.
    if (moment == Moment::BetweenRuns) connect(plan, settings, progress);
    const Machine machine = this->machine().with(settings);
    layout.requireLanes(machine);
    const Fusion* fusion = model_->fusion();
    const Plan taken = fusion != nullptr
                           ? FusedPlan::adopt(fusion->outline(), model_->outline(), plan, machine, shape).plan
                           : plan;
    const Fit fit = fitOf(*model_, taken, machine, shape);
    checkBudgets(fit, settings, source);
    const Layout after(model_->outline(), taken);
    if (moment == Moment::BetweenRuns) {
        if (settings.simulatedGpus != simulatedGpus_ ||
            !suitsKeptSession(*model_, after, fit, settings, shape))
            model_->dropKeptSession();
    } else if (const std::optional<Plan> before = model_->plan()) {
        const std::string obstacle =
            whyCachesCannotStay(Layout(model_->outline(), *before), after, fit, settings, shape);
        if (!obstacle.empty()) throw InputError(obstacle + " The next run will use the new plan.");
    }
    const auto loadingOf = [&](Host host) {
        Loading loading = Loading::of(host, taken, settings, fit);
        loading.isFused = fusion != nullptr;
        loading.hasExactProducts = model_->hasExactProducts();
        return loading;
    };
    const Loading own = loadingOf({});
    std::vector<Loading> others;
    for (const Host host : otherHostsOf(after)) others.push_back(loadingOf(host));
    const DraftCosts drafts(after, machine, shape, fit);
    const bool hadOthers = model_->sessionPlan().hosts != nullptr;
    try {
        cluster_.hosts().lead(progress, [&](const Progress& watched) {
            cluster_.load(*model_, others, [&] { load(own, drafts, watched); });
        });
    } catch (...) {
        // The computers may now have parts of different plans.
        if (hadOthers || !others.empty()) dispatcher.withdraw();
        throw;
    }
}

void Engine::load(const Loading& loading, const DraftCosts& drafts, const Progress& progress) {
    Dispatcher& dispatcher = requireModel().dispatcher();
    const MachineSettings& settings = loading.settings;
    const int64_t freeRam = checkRamNow(loading, static_cast<int>(simulatedGpus_.size()));
    if (loading.host.isHere()) model_->loadTokenizerAhead();

    if (settings.simulatedGpus != simulatedGpus_) {
        dispatcher.withdraw();
        simulateGpus(settings.simulatedGpus);
        simulatedGpus_ = settings.simulatedGpus;
    }
    dispatcher.setBufferedReads(settings.bufferedReads);
    model_->allow(spareMemoryOf(loading, freeRam), drafts);
    model_->workAs(loading.host, loading.host.isHere() ? &cluster_.hosts() : nullptr);
    // Moving a module may take more for a moment than either plan does.
    holdGpusTo({});
    try {
        model_->place(loading.plan, progress, loading.route);
    } catch (...) {
        // A run may go on with the plan that it had.
        holdGpusTo(budgets_);
        throw;
    }
    budgets_ = settings.budgets;
    // What loading and earlier runs left in a card's cache would count towards this run's peak.
    if (std::ranges::any_of(loading.lanes,
                            [](const auto& use) { return use.first.isGpu() && use.second.peak() > 0; }))
        releaseCachedMemory();
    holdGpusTo(budgets_);
}

}  // namespace layerlane
