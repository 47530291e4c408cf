#include "core/dispatch/dispatcher.h"

#include <algorithm>
#include <utility>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/device/memory.h"
#include "core/device/out_of_memory.h"
#include "core/dispatch/alignment_hook.h"
#include "core/dispatch/lane_weights.h"
#include "core/nn/encodings.h"
#include "core/nn/outline_of.h"
#include "core/plan/alignment.h"
#include "core/plan/cost/expert_shelves.h"
#include "core/plan/speedup_edits.h"

namespace layerlane {
namespace {

/// An alignment hook that remembers why it is there, so that the next plan can tell whether it may stay.
class PlannedHook final : public AlignmentHook {
public:
    PlannedHook(const Alignment& alignment, const WeightStore* store, AlignmentOptions options)
        : AlignmentHook(std::move(options)), alignment_(alignment), store_(store) {}

    bool belongsTo(const WeightStore* store) const { return store == store_; }
    bool keepsWeightsAs(Alignment alignment) const {
        alignment.returnsOutput = alignment_.returnsOutput;
        return alignment == alignment_ && deviceOf(alignment.runsOn) == options().executionDevice;
    }
    LaneWeights& weights() const { return dynamic_cast<LaneWeights&>(*options().source); }

private:
    Alignment alignment_;
    const WeightStore* store_;
};

std::optional<ExpertPart> expertPartOf(const Outline& outline, ModuleId id, size_t tensor) {
    const OutlineModule& module = outline[id];
    if (module.expert < 0) return std::nullopt;
    size_t part = tensor;
    for (ModuleId earlier = outline.mixtures()[module.mixture][module.expert]; earlier < id; ++earlier)
        part += outline[earlier].tensors.size();
    return ExpertPart{module.mixture, module.expert, static_cast<int>(part)};
}

std::shared_ptr<PlannedHook> plannedHookOn(const Module& module, const WeightStore* store) {
    auto hook = std::dynamic_pointer_cast<PlannedHook>(module.hooks().get(Dispatcher::hookName));
    return hook && hook->belongsTo(store) ? hook : nullptr;
}

struct Arrival {
    Module* module;
    std::shared_ptr<LaneWeights> weights;
    std::shared_ptr<PlannedHook> hook;
    int64_t bytesToLoad = 0;
};

}  // namespace

struct Dispatcher::Target {
    Outline outline;
    std::vector<Placement> placements;
    std::vector<Module*> modules;
    std::vector<std::optional<Alignment>> alignments;
    Staging staging;

    Arrival arrivalAt(ModuleId id, const Alignment& alignment, const DispatchOptions& options,
                      const std::shared_ptr<WeightStore>& store) const {
        Arrival arrival{modules[id]};
        const bool offloadsBuffers = options.offloadBuffers || outline[id].isDormant;
        std::vector<LaneWeights::Item> items;
        for (ModuleId part = id; part < (alignment.coversSubmodules ? outline[id].end : id + 1); ++part) {
            auto tensor = outline[part].tensors.begin();
            for (const Weight* weight : modules[part]->weights()) {
                if (weight->kind() == Weight::Kind::TransientBuffer) continue;
                const bool travels = tensor->isParameter || offloadsBuffers;
                const Lane lane = travels ? alignment.weights.value_or(alignment.runsOn) : alignment.runsOn;
                const Placement placement = alignment.placementOn(lane);
                const StoredForm form(outline[part], *tensor, placement);
                items.push_back({weight, pathFrom(*modules[id], weight->path()), tensor->name,
                                 tensor->storage, placement, form, StandIn(outline[part], form, placement),
                                 outline[part].isRouted(),
                                 expertPartOf(outline, part, tensor - outline[part].tensors.begin())});
                const bool isRead =
                    !lane.isDisk() || form.isReduced() || form.isPacked() || placement.hasStandIn;
                if (isRead && tensor->name == tensor->storage) arrival.bytesToLoad += tensor->bytes;
                ++tensor;
            }
        }
        arrival.weights = std::make_shared<LaneWeights>(store, items);
        arrival.hook = std::make_shared<PlannedHook>(
            alignment, store.get(),
            AlignmentOptions{deviceOf(alignment.runsOn), alignment.offloads(), alignment.returnsOutput,
                             arrival.weights, offloadsBuffers, alignment.coversSubmodules, options.skipKeys});
        return arrival;
    }
};

Dispatcher::Dispatcher(Module& model, DispatchOptions options)
    : model_(&model), options_(std::move(options)), store_(std::make_shared<WeightStore>()) {
    store_->checkpoint = options_.checkpoint;
    store_->exactProducts = options_.exactProducts;
    if (!options_.offloadFolder.empty())
        store_->offloadFolder = std::make_shared<OffloadFolder>(options_.offloadFolder);
}

Dispatcher::Target Dispatcher::resolve(const Plan& plan, const std::set<std::string>& absent) const {
    const auto& checkpoint = options_.checkpoint;
    adoptEncodings(*model_, [&](const std::string& name, const Module& /*owner*/, const Weight& matrix) {
        const auto location = checkpoint && checkpoint->contains(name) ? checkpoint->locate(name) : nullptr;
        return location && location->shape == matrix.peek().sizes() ? location->encoding : Encoding();
    });
    Outline outline = outlineOf(*model_, [&](const std::string& name) {
        return checkpoint && checkpoint->contains(name) ? checkpoint->bytesOnDisk(name) : 0;
    });
    std::vector<ModuleId> absentIds;
    absentIds.reserve(absent.size());
    for (const std::string& path : absent) absentIds.push_back(outline.find(path).value_or(rootModule));
    if (!absent.empty()) outline = outline.withDormant(absentIds);
    const Layout layout(outline, options_.packs ? plan : withPacking(plan, PackChoice::Off));
    auto alignments = alignmentsFor(layout, options_.preloadClasses);
    for (const ModuleId part : outline.dormantParts()) {
        // Dormant weights that are in no checkpoint stay where they are.
        const auto isStored = [&](const OutlineTensor& tensor) {
            return checkpoint && (checkpoint->contains(tensor.name) || checkpoint->contains(tensor.storage));
        };
        for (ModuleId id = part; id < outline[part].end; ++id) {
            if (absent.contains(outline[part].path) || !std::ranges::all_of(outline[id].tensors, isStored))
                alignments[id].reset();
        }
    }
    for (const auto& alignment : alignments) {
        if (alignment) deviceOf(std::min(alignment->runsOn, alignment->promptOn));
    }
    Staging staging(layout);
    return {std::move(outline), layout.placements(), model_->subtree(), std::move(alignments),
            std::move(staging)};
}

void Dispatcher::apply(const Plan& plan, const Progress& progress, const std::set<std::string>& absent) {
    const Target target = resolve(plan, absent);
    try {
        moveTo(target, progress);
        plan_ = plan;
        absent_ = absent;
    } catch (...) {
        try {
            if (plan_) moveTo(resolve(*plan_, absent_), {});
        } catch (const std::exception& error) {
            warn(concat("The previous plan could not be restored either: ", messageOf(error)));
            plan_.reset();
        }
        if (!plan_) withdraw();
        throw;
    }
}

void Dispatcher::moveTo(const Target& target, const Progress& progress) {
    store_->streamer.configure(target.staging, options_.prefetch, options_.bufferedReads);
    store_->cacheHasFailed = store_->pinningHasFailed = store_->packingHasFailed = false;

    std::vector<Module*> departures;
    std::vector<Arrival> arrivals;
    int64_t total = 0;
    for (ModuleId id = 0; id < target.modules.size(); ++id) {
        Module& module = *target.modules[id];
        const std::optional<Alignment>& alignment = target.alignments[id];
        const auto present = plannedHookOn(module, store_.get());
        if (present && alignment && present->keepsWeightsAs(*alignment)) {
            present->setReturnOutput(alignment->returnsOutput);
            continue;
        }
        if (target.outline[id].expert >= 0 && (present || alignment)) store_->streamer.clearShelves();
        if (module.hooks().get(hookName)) departures.push_back(&module);
        if (alignment)
            total += arrivals.emplace_back(target.arrivalAt(id, *alignment, options_, store_)).bytesToLoad;
    }

    for (Module* module : departures) module->hooks().remove(hookName);
    store_->spare = spare_.forUnpacked;
    for (const auto& [place, resident] : store_->resident)
        store_->spareOn(std::get<Lane>(place)) -= resident.expired() ? 0 : resident.lock()->excessBytes;
    sizeShelves(target);
    // Even with no departures: CUDA's allocator keeps the old staging for a copy stream that is now unused.
    releaseCachedMemory();

    int64_t done = 0;
    for (const Arrival& arrival : arrivals) {
        progress.throwIfStopped();
        if (arrival.bytesToLoad > 0) progress.report("Loading weights", done, total);
        try {
            arrival.weights->load();
            arrival.module->hooks().add(hookName, arrival.hook);
        } catch (const c10::Error& error) {
            throwIfOutOfMemory(error, arrival.module->path());
            throw;
        }
        done += arrival.bytesToLoad;
    }
    stockShelves(target, progress);
    store_->streamer.settle();
    if (std::exchange(store_->offloadIndexIsStale, false)) store_->offloadFolder->saveIndex();
}

int64_t Dispatcher::sizeShelves(const Target& target) {
    if (target.outline.mixtures().empty()) return 0;
    const Layout layout = Layout::of(target.outline, target.placements);
    std::set<Lane> devices;
    for (const Placement& placement : target.placements) devices.insert(placement.runsOn);
    int64_t bytes = 0;
    for (const Lane lane : devices) {
        const int64_t room = spare_.forExperts.contains(lane) ? spare_.forExperts.at(lane) : 0;
        const ExpertShelves shelves(layout, lane, std::min(room, store_->spareOn(lane)));
        for (int mixture = 0; const ExpertShelves::Shelf& shelf : shelves.all())
            store_->streamer.setShelf(mixture++, lane, shelf.slotCount, shelf.experts);
        bytes += shelves.bytes();
    }
    return bytes;
}

void Dispatcher::stockShelves(const Target& target, const Progress& progress) {
    // Matrices that would not pack may have taken some of their room.
    const int64_t total = sizeShelves(target);
    int64_t done = 0;
    for (ModuleId id = 0; id < target.modules.size() && total > 0; ++id) {
        if (target.outline[id].expert < 0 || !target.placements[id].isStreamed()) continue;
        const auto hook = plannedHookOn(*target.modules[id], store_.get());
        try {
            const int64_t bytes = hook ? hook->weights().stockShelf() : 0;
            if (bytes > 0) progress.report("Filling the cache of experts", done += bytes, total);
        } catch (const c10::Error& error) {
            throwIfOutOfMemory(error, target.outline[id].path);
            throw;
        }
        progress.throwIfStopped();
    }
}

void Dispatcher::withdraw() {
    plan_.reset();
    store_->streamer.configure({}, false, false);
    store_->streamer.clearShelves();
    for (Module* module : model_->subtree()) {
        if (plannedHookOn(*module, store_.get())) module->hooks().remove(hookName);
    }
    releaseCachedMemory();
}

void Dispatcher::setUse(WeightUse use) {
    store_->use = use;
}

void Dispatcher::setExactProducts(bool exact) {
    store_->exactProducts = exact;
}

bool Dispatcher::hasExactProducts() const {
    return store_->exactProducts;
}

void Dispatcher::settle() {
    store_->streamer.settle();
}

void Dispatcher::setHolding(bool holds) {
    store_->streamer.setHolding(holds);
}

int64_t Dispatcher::diskBytesRead() const {
    return store_->streamer.diskBytesRead();
}

}  // namespace layerlane
