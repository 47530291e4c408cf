#include "core/plan/cost/fit.h"

#include <algorithm>
#include <set>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/cost/attention_memory.h"
#include "core/plan/cost/expert_shelves.h"
#include "core/plan/cost/llama_cpp_memory.h"
#include "core/plan/cost/working_memory.h"
#include "core/plan/host_share.h"
#include "core/plan/speedup_edits.h"
#include "core/plan/stored_form.h"

namespace layerlane {

namespace {

/// LibTorch's attention and its bfloat16 products work through blocks of at most 256 positions.
int64_t cpuWorkspace(int64_t most, int64_t positions) {
    return most / 256 * std::min<int64_t>(positions + 8, 256);
}

/// Three eighths of the reserve are meant for a tokenizer, and a larger one adds to it.
void chargeForTokenizer(LaneUse& cpu, const TokenizerMemory& tokenizer) {
    cpu.reserve += std::max<int64_t>(tokenizer.held - cpu.reserve / 8 * 3, 0);
    // It is loaded before any weight is, so that takes no room from a plan unless the budget cannot hold it.
    if (tokenizer.whileLoading > cpu.budget)
        cpu.reserve = std::max(cpu.reserve, tokenizer.whileLoading - cpu.peak());
}

/// The CPU's allocator does not see what a card takes of their common memory, so that joins its reserve.
void chargeCpuForSharingCards(std::map<Lane, LaneUse>& uses, const Machine& machine) {
    for (const MachineLane& card : machine.lanes) {
        const int64_t held = uses.at(card.lane).total();
        if (card.sharesCpuMemory && held > 0) uses[Lane::cpu()].reserve += held + card.context;
    }
}

/// What the modules themselves take in a run, with their names, hooks and figures. That counts in a large
/// mixture, which has four for each expert. The usual reserve covers the first thousand.
int64_t bookkeepingBytes(const Outline& outline) {
    constexpr int64_t bytesEach = 9 * kibibyte;
    if (outline.naming() != Naming::RunTime) return 0;
    return bytesEach * std::max<int64_t>(static_cast<int64_t>(outline.builtModules()) - 1000, 0);
}

/// A cache keeps each checked token's rows until it is known which stay. A recurrent layer keeps its state
/// from before the guesses, and what it needs to read the right ones again.
int64_t bytesToForgetGuesses(const OutlineModule& module) {
    const ModuleDemands& demands = module.demands;
    int64_t bytes = mostCheckedTokens * demands.cacheBytesPerToken;
    if (demands.stateBytes == 0) return bytes;
    for (const OutlineTensor& tensor : module.tensors) bytes += tensor.bytes;
    return bytes + demands.rewindBytes +
           2 * mostCheckedTokens * (demands.inputBytes + demands.cpuWorkingBytes);
}

/// What a GPU keeps to compute a mixture's experts together. The table and the counts are a tensor each,
/// which a card rounds up.
int64_t expertTableBytes(const OutlineModule& module, const Placement& placement) {
    const bool hasTable = module.demands.jointExpertBytes > 0 && placement.runsOn.isGpu();
    return hasTable ? gpuBytesPerExpert * std::ssize(module.children) + kibibyte : 0;
}

}  // namespace

int64_t cacheBytes(const OutlineModule& module, const RunShape& shape, CachePrecision precision) {
    const ModuleDemands& demands = module.demands;
    // A decoder that answers in one pass, as a classifier does, keeps nothing.
    if (!module.calls.repeats) return 0;
    const int64_t state = boundedProduct(demands.stateBytes, shape.batch);
    if (demands.cacheBytesPerToken == 0) return state;
    const int64_t tokens = demands.sourcePositions
                               ? shape.positions(*demands.sourcePositions)
                               : shape.positions(module.calls.positions) + shape.newTokens;
    return state + boundedProduct(cachedBytesPerToken(demands, precision), shape.batch,
                                  cacheRoom(tokens, demands.cacheWindow, shape.chunkTokens));
}

Lane cacheLaneOf(const OutlineModule& module, const Placement& placement) {
    return hasPlaceableCache(module) ? placement.cacheLane() : placement.runsOn;
}

bool hasInt8Cache(const Layout& layout) {
    for (ModuleId id = 0; id < layout.outline().size(); ++id) {
        if (hasPlaceableCache(layout.outline()[id]) && layout[id].cache.precision == CachePrecision::Int8)
            return true;
    }
    return false;
}

Fit::Fit(const Layout& layout, const Machine& machine, const RunShape& shape, Holding holding) {
    countEachHost(layout, machine, shape, holding);
}

Fit::Fit(const Layout& layout, const Machine& machine, const RunShape& shape, FitFor program) {
    if (program == FitFor::LlamaCpp && !layout.usesOtherHosts()) {
        countAsLlamaCpp(layout, machine.of({}), shape);
        for (const MachineLane& lane : machine.lanes) lanes_[lane.lane].budget = lane.budget;
    } else {
        countEachHost(layout, machine, shape, Holding::IfItFits);
    }
}

const PromptRoute& Fit::route(Host host) const {
    static const PromptRoute none;
    return host.isHere() ? route_ : otherRoutes_.contains(host) ? otherRoutes_.at(host) : none;
}

void Fit::countEachHost(const Layout& layout, const Machine& machine, const RunShape& shape,
                        Holding holding) {
    if (!layout.usesOtherHosts()) {
        if (machine.links.empty()) return countOneHost(layout, machine, shape, holding);
        countOneHost(layout, machine.of({}), shape, holding);
    } else {
        drafts_ = true;
        for (const HostShare& share : HostShare::allOf(layout)) {
            const Host host = share.host();
            const Fit own(share.layout(), machine.of(host), share.narrowed(shape), holding);
            for (const auto& [lane, use] : own.lanes_) lanes_[lane.on(host)] = use;
            for (const auto& [lane, cache] : own.cachedExperts_) cachedExperts_[lane.on(host)] = cache;
            (host.isHere() ? route_ : otherRoutes_[host]) = {own.route_.legs, layout.outline().blockList()};
            drafts_ = drafts_ && own.drafts_;
        }
    }
    for (const MachineLane& lane : machine.lanes) lanes_[lane.lane].budget = lane.budget;
}

void Fit::countAsLlamaCpp(const Layout& layout, const Machine& machine, const RunShape& shape) {
    program_ = FitFor::LlamaCpp;
    lanes_ = LlamaCppMemory(layout.outline(), shape).of(withoutSpeedups(layout, layout.outline()), machine);
    chargeCpuForSharingCards(lanes_, machine);
}

void Fit::countOneHost(const Layout& layout, const Machine& machine, const RunShape& shape, Holding holding) {
    if (layout.outline().naming() == Naming::Gguf) {
        countAsLlamaCpp(layout, machine, shape);
        return;
    }
    if (holding != Holding::Never && chunksOf(layout.outline(), shape) > 1)
        route_ = PromptRoute::holdingBlocks(layout);
    drafts_ = mayDraft(layout.outline(), shape);
    count(layout, machine, shape);
    if (holding != Holding::Always && !fits() && std::exchange(drafts_, false)) count(layout, machine, shape);
    if (holding != Holding::Always && !fits() && !std::exchange(route_, {}).legs.empty())
        count(layout, machine, shape);
    if (mayCacheExperts(layout.outline(), shape) && fits()) giveSpareRoomToExperts(layout, machine);
}

void Fit::giveSpareRoomToExperts(const Layout& layout, const Machine& machine) {
    for (const MachineLane& lane : machine.lanes) {
        if (lane.lane.isDisk() || lane.sharesCpuMemory) continue;
        LaneUse& use = lanes_.at(lane.lane);
        // The reserve grows with what the lane holds.
        use.experts = use.spare();
        countReserves(layout.outline(), machine);
        const int64_t spare = use.spare();
        use.experts = 0;
        // A card's allocator takes more than it is asked for, so the cache shrinks until that fits too.
        for (int64_t room = spare; room > 0;) {
            const ExpertShelves shelves(layout, lane.lane, room);
            const int64_t reserved = shelves.reservedBytes(lane.allocator);
            if (reserved > spare) {
                room = shelves.bytes() - std::max((reserved - spare) * 3 / 4, spare / 64 + 1);
                continue;
            }
            use.experts = reserved;
            if (reserved > 0) cachedExperts_[lane.lane] = {shelves.bytes(), shelves.share()};
            break;
        }
        countReserves(layout.outline(), machine);
    }
}

void Fit::count(const Layout& layout, const Machine& machine, const RunShape& shape) {
    const Outline& outline = layout.outline();
    lanes_.clear();
    std::map<Lane, GpuReservation> reservations;
    for (const MachineLane& lane : machine.lanes) reservations.try_emplace(lane.lane, lane.allocator);
    const auto allocated = [&](Lane lane, int64_t bytes, int64_t copies) {
        const auto reservation = lane.isGpu() && bytes > 0 ? reservations.find(lane) : reservations.end();
        if (reservation == reservations.end()) return bytes * copies;
        int64_t growth = 0;
        for (int64_t copy = 0; copy < copies; ++copy) growth += reservation->second.add(bytes);
        return growth;
    };
    std::vector<std::pair<Lane, int64_t>> caches;
    std::set<std::tuple<Lane, Codec, std::string_view>> tiesCounted;
    int64_t mostPositions = 0;
    const auto guessing = static_cast<int64_t>(drafts_);
    layout.forEachKind(rootModule, [&](ModuleId id, int64_t copies) {
        const OutlineModule& module = outline[id];
        const Placement& placement = layout[id];
        for (const OutlineTensor& tensor : module.tensors) {
            const StoredForm form(module, tensor, placement);
            if (!tensor.isTied ||
                tiesCounted.emplace(placement.lane, form.encoding.codec, tensor.storage).second)
                lanes_[placement.lane].weights += allocated(placement.lane, form.bytes, copies);
            lanes_[placement.runsOn].drafting +=
                allocated(placement.runsOn, StandIn(module, form, placement).bytes, copies);
        }
        mostPositions = std::max(mostPositions, shape.positions(module.calls.positions));
        LaneUse& use = lanes_[placement.runsOn];
        use.weights += module.scratchBytes * copies;
        use.working += expertTableBytes(module, placement);
        if (const int64_t bytes = cacheBytes(module, shape, placement.cache.precision); bytes > 0) {
            caches.emplace_back(cacheLaneOf(module, placement), bytes * copies);
            lanes_[caches.back().first].drafting += guessing * bytesToForgetGuesses(module) * copies;
        }
    });
    // Keys and values are a tensor each, and are made after all the weights.
    for (const auto& [lane, bytes] : caches) lanes_[lane].cache += allocated(lane, bytes / 2, 2);
    const Staging staging(layout);
    lanes_[Lane::cpu()].working = staging.bytesInRam();
    std::map<Lane, WorkingMemory> working = workingMemory(layout, staging, shape, route_, drafts_);
    for (const auto& [lane, memory] : working) lanes_[lane].working += memory.peak;
    for (const MachineLane& lane : machine.lanes) {
        const bool isUsed = lanes_.contains(lane.lane);
        LaneUse& use = lanes_[lane.lane];
        use.budget = lane.budget;
        if (!isUsed) continue;
        // Held weights come and go all together, so they leave no gaps.
        use.working += reservations.at(lane.lane).slackFor(use.working - working[lane.lane].held);
        use.working += lane.lane.isCpu() ? cpuWorkspace(lane.workspace, mostPositions) : lane.workspace;
    }
    countReserves(outline, machine);
}

void Fit::countReserves(const Outline& outline, const Machine& machine) {
    for (auto& [lane, use] : lanes_) {
        const MachineLane* own = machine.find(lane);
        // A tiny run touches little, and a tiny budget is a rehearsal that a fixed reserve would only spoil.
        use.reserve = own == nullptr
                          ? 0
                          : std::min(own->reserve, std::max(use.peak() / 8, use.peak() - 128 * mebibyte));
    }
    chargeForTokenizer(lanes_[Lane::cpu()], outline.tokenizerMemory());
    lanes_[Lane::cpu()].reserve += bookkeepingBytes(outline);
    chargeCpuForSharingCards(lanes_, machine);
}

std::map<Lane, int64_t> Fit::peaks() const {
    std::map<Lane, int64_t> peaks;
    for (const auto& [lane, use] : lanes_) {
        if (!lane.isDisk()) peaks[lane] = use.peak();
    }
    return peaks;
}

std::vector<Lane> Fit::overBudget() const {
    std::vector<Lane> over;
    for (const auto& [lane, use] : lanes_) {
        if (!lane.isDisk() && use.total() > use.budget) over.push_back(lane);
    }
    return over;
}

std::string Fit::describeShortfall() const {
    std::vector<std::string> sentences;
    for (const Lane lane : overBudget()) {
        const LaneUse& use = lanes_.at(lane);
        sentences.push_back(concat(lane.label(), " needs ", formatBytes(use.total()), ", which is ",
                                   formatBytes(use.total() - use.budget), " over its budget of ",
                                   formatBytes(use.budget), "."));
    }
    return join(sentences, " ");
}

int64_t longestContext(const Layout& layout, const Machine& machine, Workload workload, int64_t limit,
                       FitFor program) {
    // These only take room that is left over.
    workload.speedups.draft = DraftChoice::Off;
    workload.speedups.cachesExperts = false;
    const auto fits = [&](int64_t context, Holding holding) {
        workload.context = context;
        return (program == FitFor::LlamaCpp ? Fit(layout, machine, workload.plannedShape(), program)
                                            : Fit(layout, machine, workload.plannedShape(), holding))
            .fits();
    };
    const int64_t longest = std::min(limit, RunShape::mostTokens);
    int64_t fitting = 0;
    // Holding weights for a prompt doubles the work, and seldom saves room.
    for (const Holding holding : {Holding::Never, Holding::IfItFits}) {
        int64_t tooLong = longest + 1;
        for (int64_t context = holding == Holding::Never ? longest : fitting + 1;
             context > fitting && context < tooLong; context = fitting + (tooLong - fitting) / 2)
            (fits(context, holding) ? fitting : tooLong) = context;
    }
    return fitting;
}

}  // namespace layerlane
