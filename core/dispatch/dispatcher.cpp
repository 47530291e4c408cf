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

namespace layerlane {
namespace {

/// An alignment hook that remembers why it is there, so that the next plan can tell whether it may stay.
class PlannedHook final : public AlignmentHook {
public:
    PlannedHook(const Alignment& alignment, const WeightStore* store, AlignmentOptions options)
        : AlignmentHook(std::move(options)),
          weights_(alignment.weights),
          precision_(alignment.precision),
          store_(store) {}

    bool belongsTo(const WeightStore* store) const { return store == store_; }
    bool keepsWeightsAs(const Alignment& alignment) const {
        return alignment.weights == weights_ && alignment.precision == precision_ &&
               deviceOf(alignment.runsOn) == options().executionDevice;
    }

private:
    std::optional<Lane> weights_;
    Precision precision_;
    const WeightStore* store_;
};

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
                const Placement placement{lane, alignment.runsOn, alignment.precision};
                const StoredForm form(outline[part], *tensor, placement);
                items.push_back({weight, pathFrom(*modules[id], weight->path()), tensor->name,
                                 tensor->storage, placement, form, outline[part].isRouted()});
                if ((!lane.isDisk() || form.isReduced()) && tensor->name == tensor->storage)
                    arrival.bytesToLoad += tensor->bytes;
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

Dispatcher::Target Dispatcher::resolve(const Plan& plan) const {
    const auto& checkpoint = options_.checkpoint;
    adoptEncodings(*model_, [&](const std::string& name, const Module& /*owner*/, const Weight& matrix) {
        const auto location = checkpoint && checkpoint->contains(name) ? checkpoint->locate(name) : nullptr;
        return location && location->shape == matrix.peek().sizes() ? location->encoding : Encoding();
    });
    Outline outline = outlineOf(*model_, [&](const std::string& name) {
        return checkpoint && checkpoint->contains(name) ? checkpoint->bytesOnDisk(name) : 0;
    });
    const Layout layout(outline, plan);
    auto alignments = alignmentsFor(layout, options_.preloadClasses);
    for (const ModuleId part : outline.dormantParts()) {
        // Dormant weights that are in no checkpoint stay where they are.
        const auto isStored = [&](const OutlineTensor& tensor) {
            return checkpoint && (checkpoint->contains(tensor.name) || checkpoint->contains(tensor.storage));
        };
        for (ModuleId id = part; id < outline[part].end; ++id) {
            if (!std::ranges::all_of(outline[id].tensors, isStored)) alignments[id].reset();
        }
    }
    for (const auto& alignment : alignments) {
        if (alignment) deviceOf(alignment->runsOn);
    }
    Staging staging(layout);
    return {std::move(outline), model_->subtree(), std::move(alignments), std::move(staging)};
}

void Dispatcher::apply(const Plan& plan, const Progress& progress) {
    const Target target = resolve(plan);
    try {
        moveTo(target, progress);
        plan_ = plan;
    } catch (...) {
        try {
            if (plan_) moveTo(resolve(*plan_), {});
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
    store_->cacheHasFailed = store_->pinningHasFailed = false;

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
        if (module.hooks().get(hookName)) departures.push_back(&module);
        if (alignment)
            total += arrivals.emplace_back(target.arrivalAt(id, *alignment, options_, store_)).bytesToLoad;
    }

    for (Module* module : departures) module->hooks().remove(hookName);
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
    store_->streamer.settle();
    if (std::exchange(store_->offloadIndexIsStale, false)) store_->offloadFolder->saveIndex();
}

void Dispatcher::withdraw() {
    plan_.reset();
    store_->streamer.configure({}, false, false);
    for (Module* module : model_->subtree()) {
        if (plannedHookOn(*module, store_.get())) module->hooks().remove(hookName);
    }
    releaseCachedMemory();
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
