#include "core/plan/cost/predicted_pass.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "core/base/units.h"
#include "core/plan/cost/expert_shelves.h"
#include "core/plan/cost/fit.h"
#include "core/plan/cost/spread_pass.h"

namespace layerlane {
namespace {

using LimitKind = PredictedPass::Limit::Kind;

/// Handing activations from one device to another stalls both.
constexpr double crossingSeconds = 25e-6;

/// The disk lane's ring, as a tank that fills while anything else goes on.
class RingLevel {
public:
    RingLevel(double capacity, double rate) : capacity_(capacity), rate_(rate) {}

    /// Gives how long `seconds` of work that consumes `bytes` must wait for them.
    double consume(double bytes, double seconds) {
        const double wait = std::max((bytes - level_) / rate_ - seconds, 0.0);
        level_ = std::clamp(level_ + rate_ * (seconds + wait) - bytes, 0.0, capacity_);
        return wait;
    }

private:
    double capacity_;
    double rate_;
    double level_ = 0;
};

/// Goes by the first matrix that is not quantised, which is usually the table of embeddings.
bool computesInBfloat16(const Outline& outline) {
    for (const OutlineModule& module : outline.modules()) {
        for (const OutlineTensor& tensor : module.tensors) {
            if (tensor.shape.size() >= 2 && tensor.bytes >= 2 * tensor.elements())
                return tensor.dtype == "bfloat16";
        }
    }
    return false;
}

class StepTimer {
public:
    StepTimer(const Layout& layout, const Machine& machine, StepShape step, const Staging& staging)
        : layout_(layout),
          outline_(layout.outline()),
          step_(std::move(step)),
          buffered_(machine.bufferedReads),
          ring_(staging.ring),
          expertRing_(staging.expertRing),
          cpu_(machine.ratesOf(Lane::cpu())),
          disk_(machine.ratesOf(Lane::disk())),
          machine_(machine) {}

    PredictedPass time() {
        result_.modules.resize(outline_.size());
        std::vector<double> reads(outline_.size());
        const ModuleId draft = outline_.sizeWithoutDraft();
        layout_.forEachKind(rootModule, [&](ModuleId id, int64_t copies) {
            if ((id >= draft) == step_.isOfDraft) timeCopies(id, copies, reads);
        });
        if (ring_ > 0 && result_.diskBytes > 0 && !buffered_) addDiskWaits(reads);
        addUp(rootModule);

        if (!result_.modules[rootModule].isHeldUpByDisk()) devices_.erase(Lane::disk());
        double longest = -1;
        for (const auto& [lane, device] : devices_) {
            for (size_t kind = 0; kind < device.busy.size(); ++kind) {
                if (device.busy[kind] <= longest) continue;
                longest = device.busy[kind];
                result_.limit = {static_cast<LimitKind>(kind), lane};
            }
        }
        return std::move(result_);
    }

private:
    struct Device {
        Rates rates;
        /// By kind of limit.
        std::array<double, 5> busy{};

        double& operator[](LimitKind kind) { return busy[static_cast<size_t>(kind)]; }
    };

    /// Times a module of an expert, and the same module of the like experts that follow.
    void timeCopies(ModuleId id, int64_t copies, std::vector<double>& reads) {
        const OutlineModule& module = outline_[id];
        if (copies == 1 || module.expert < 0) {
            reads[id] = timeWithoutDisk(id);
            return;
        }
        const ModuleId expert = outline_.mixtures()[module.mixture][module.expert];
        const size_t parts = outline_[expert].end - expert;
        // After a run, each expert is expected to get its own share of the tokens.
        const bool differ = !step_.run.routing.isEmpty();
        copies_ = differ ? 1 : static_cast<double>(copies);
        for (int64_t copy = 0; copy < copies; ++copy) {
            const ModuleId same = id + static_cast<size_t>(copy) * parts;
            if (differ || copy == 0) {
                reads[same] = timeWithoutDisk(same);
            } else {
                result_.modules[same] = result_.modules[id];
            }
        }
        copies_ = 1;
    }

    /// Makes the times of each module in a subtree include those of its children.
    void addUp(ModuleId root) {
        for (ModuleId id = root + 1; id < outline_[root].end;) {
            const OutlineModule& child = outline_[id];
            const size_t parts = child.end - id;
            if (child.likeFollowers == 0) addUp(id);
            // Like experts have their parts in the same order, so the outline of the first serves for all.
            for (size_t shift = 0; shift <= parts * static_cast<size_t>(child.likeFollowers);
                 shift += parts) {
                for (ModuleId part = child.end - 1; part > id && child.likeFollowers > 0; --part)
                    result_.modules[outline_[part].parent + shift] += result_.modules[part + shift];
                result_.modules[root] += result_.modules[id + shift];
            }
            id += parts * static_cast<size_t>(child.likeFollowers + 1);
        }
    }

    Device& deviceOf(Lane lane) {
        const auto found = devices_.find(lane);
        if (found != devices_.end()) return found->second;
        Rates rates = machine_.ratesOf(lane);
        if (computesInBfloat16(outline_)) rates.halfOperationsPerSecond *= rates.bfloat16Share;
        return devices_[lane] = {rates};
    }

    double crossing(Lane from, Lane to, double bytes, double calls) {
        double seconds = 0;
        for (const Lane lane : {from, to}) {
            if (from == to || !lane.isGpu()) continue;
            const double hop = calls * (crossingSeconds + bytes / deviceOf(lane).rates.copyBytesPerSecond);
            deviceOf(lane)[LimitKind::Copying] += hop * copies_;
            seconds += hop;
        }
        return seconds;
    }

    double activationTransfer(ModuleId id, const StepShape::Use& use) {
        const OutlineModule& module = outline_[id];
        const Lane lane = layout_[id].runsOn;
        const double input = use.inputBytes;
        const double output = use.outputBytes;
        if (id == rootModule) return 0;
        // In an exported graph, outputs come back to whoever holds a list too.
        ModuleId above = module.parent;
        while (module.demands.recorded && outline_[above].role == ModuleRole::List)
            above = outline_[above].parent;
        if (outline_[above].role == ModuleRole::Plain) {
            const Lane caller = layout_[above].runsOn;
            // A stack is called once in each pass, however few of its experts are chosen.
            const double calls = module.demands.stacksExperts ? static_cast<double>(step_.chunks) : use.calls;
            const double share =
                module.demands.stacksExperts ? 1 / module.calls.share * use.calls / calls : 1;
            return crossing(caller, lane, input * share, calls) +
                   crossing(lane, caller, output * share, calls);
        }
        if (!module.holdsTensors || module.role != ModuleRole::Plain) return 0;
        return crossing(std::exchange(position_, lane), lane, input, use.calls) +
               (module.demands.makesLogits ? crossing(lane, Lane::cpu(), output, use.calls) : 0);
    }

    /// Queries, keys and values go to the CPU, which attends and sends the result back.
    void addAttendingInRam(ModuleId id, const StepShape::Use& use) {
        const OutlineModule& module = outline_[id];
        Device& cpu = deviceOf(Lane::cpu());
        const ModuleCost cost = ModuleCost::ofAttending(module, layout_[id], cpu.rates, step_);
        cpu[LimitKind::Bandwidth] += cost.memorySeconds;
        cpu[LimitKind::Arithmetic] += cost.arithmeticSeconds;
        const double keys = use.rows * static_cast<double>(module.demands.cacheBytesPerToken) / 2;
        result_.modules[id].compute += cost.seconds();
        for (const double bytes : {use.inputBytes, keys, keys, use.outputBytes})
            result_.modules[id].transfer += crossing(layout_[id].runsOn, Lane::cpu(), bytes, use.calls);
    }

    /// Takes what the cache serves out of the bytes that an expert fetches. Gives the share that is left.
    double allowForCachedExperts(ModuleId id, ModuleCost& cost) const {
        const Placement& placement = layout_[id];
        // One that visits a GPU only for prompts is cached in RAM.
        const Lane cache = placement.promptOn.isGpu() ? Lane::cpu() : placement.runsOn;
        const auto cached = step_.cachedExperts.find(cache);
        if (outline_[id].expert < 0 || cached == step_.cachedExperts.end()) return 1;
        // A prompt wants most experts, so it gains only as many as are there.
        const double share = cached->second.share;
        const double missed = 1 - (step_.whole.isPrompt() ? share : expectedHits(share));
        cost.diskBytes *= missed;
        if (cache.isGpu()) cost.fetchedBytes *= missed;
        return missed;
    }

    /// A GPU takes a token's experts in two launches if they are all resident. If not, the host has to wait
    /// for the router's choice.
    void allowForJointExperts(ModuleId id, ModuleCost& cost) {
        const OutlineModule& module = outline_[id];
        if ((module.expert < 0 && !module.demands.holdsExperts) || !layout_[id].runsOn.isGpu()) return;
        const ModuleId holder =
            module.expert < 0 ? id : outline_[outline_.mixtures()[module.mixture].front()].parent;
        const bool areJoint = !step_.whole.isPrompt() && step_.run.batch == 1 &&
                              outline_[holder].demands.jointExpertBytes > 0 && layout_.isUniform(holder) &&
                              !layout_[holder].isStreamed();
        if (areJoint) {
            cost.overheadSeconds = id == holder ? deviceOf(layout_[id].runsOn).rates.callSeconds : 0;
        } else if (id == holder) {
            cost.overheadSeconds += cost.use.calls * crossingSeconds;
        }
    }

    /// Gives the bytes that the module takes from the ring.
    double timeWithoutDisk(ModuleId id) {
        const Placement& placement = layout_[id];
        Device& device = deviceOf(placement.runsOn);
        ModuleCost cost(outline_, id, placement, device.rates, step_);
        if (cost.use.calls == 0) return 0;
        const double missed = allowForCachedExperts(id, cost);
        allowForJointExperts(id, cost);
        device[LimitKind::Bandwidth] += cost.memorySeconds * copies_;
        device[LimitKind::Arithmetic] += cost.arithmeticSeconds * copies_;
        device[LimitKind::Overhead] += cost.overheadSeconds * copies_;

        ModuleTimes& times = result_.modules[id];
        times.compute = cost.seconds();
        times.transfer = activationTransfer(id, cost.use);
        if (cacheLaneOf(outline_[id], placement) != placement.runsOn) addAttendingInRam(id, cost.use);
        if (placement.isStreamed() && placement.runsOn.isGpu() && cost.fetchedBytes > 0) {
            // A weight is copied while the GPU computes with the one before it.
            const double issuing = cost.use.calls * device.rates.callSeconds;
            const double copy = cost.fetchedBytes / device.rates.copyBytesPerSecond + issuing;
            device[LimitKind::Copying] += copy * copies_;
            times.transfer +=
                cost.gatheredRows > 0 ? copy + 2 * crossingSeconds : std::max(copy - times.compute, issuing);
        }
        if (!placement.lane.isDisk() || cost.diskBytes == 0) return 0;

        result_.diskBytes += static_cast<int64_t>(cost.diskBytes) * static_cast<int64_t>(copies_);
        const bool isRouted = outline_[id].isRouted();
        const double reading =
            cost.diskBytes /
            (buffered_ ? disk_.copyBytesPerSecond : disk_.readingRate(isRouted ? expertRing_ : ring_));
        deviceOf(Lane::disk())[LimitKind::Reading] += reading * copies_;
        // Copying out of the page cache takes the cores that would compute, and gathering is not done ahead.
        if (buffered_ || cost.gatheredRows > 0) {
            times.disk = reading + cost.gatheredRows * (buffered_ ? cpu_.callSeconds : disk_.callSeconds);
            return 0;
        }
        if (!isRouted) return cost.diskBytes;
        // An expert is read only once the router has chosen it, so nothing but its own work hides that.
        const double shorter = std::min(reading, times.total());
        times.disk = reading - shorter + missed * cost.use.calls * disk_.callSeconds;
        if (placement.runsOn.isCpu()) times.compute += disk_.contention * shorter;
        return 0;
    }

    /// Reading and the CPU's computing slow each other for as long as they overlap. Gives the rate of reading
    /// that is left.
    double addContention(const std::vector<double>& reads) {
        const double bytes = std::accumulate(reads.begin(), reads.end(), 0.0);
        const double reading = bytes / disk_.readingRate(ring_);
        double computing = 0;
        for (ModuleId id = 0; id < outline_.size(); ++id)
            computing += layout_[id].runsOn.isCpu() ? result_.modules[id].compute : 0;
        const double lost = disk_.contention * std::min(reading, computing);
        if (lost == 0) return disk_.readingRate(ring_);
        for (ModuleId id = 0; id < outline_.size(); ++id) {
            if (layout_[id].runsOn.isCpu()) result_.modules[id].compute *= 1 + lost / computing;
        }
        return bytes / (reading + lost);
    }

    void addDiskWaits(const std::vector<double>& reads) {
        // In the prompt's pass the order is not yet known, so only a weight's own slices are read ahead.
        RingLevel ring(step_.whole.isPrompt() ? 0 : static_cast<double>(ring_), addContention(reads));
        for (ModuleId id = 0; id < outline_.size() && !step_.whole.isPrompt(); ++id)
            ring.consume(reads[id], result_.modules[id].total());
        for (ModuleId id = 0; id < outline_.size(); ++id) {
            ModuleTimes& times = result_.modules[id];
            times.disk += ring.consume(reads[id], times.total());
            if (step_.whole.isPrompt() && reads[id] > 0)
                times.disk += disk_.callSeconds + std::min(reads[id], 2.0 * mebibyte) / disk_.bytesPerSecond;
        }
    }

    const Layout& layout_;
    const Outline& outline_;
    StepShape step_;
    bool buffered_;
    int64_t ring_;
    int64_t expertRing_;
    Rates cpu_;
    Rates disk_;
    const Machine& machine_;
    std::map<Lane, Device> devices_;
    /// How many like modules the one that is being timed stands for.
    double copies_ = 1;
    /// Of the hidden state.
    Lane position_ = Lane::cpu();
    PredictedPass result_;
};

}  // namespace

PredictedPass PredictedPass::of(const Layout& layout, const Machine& machine, StepShape step,
                                const Staging& staging) {
    if (layout.usesOtherHosts()) return predictSpreadPass(layout, machine, step);
    return StepTimer(layout, machine, std::move(step), staging).time();
}

std::string PredictedPass::Limit::describe() const {
    const std::string device = lane.isGpu() || !lane.host().isHere() ? lane.label() : "the CPU";
    const std::string& host = lane.host().name();
    const std::array<std::string, 6> phrases{device + "'s memory bandwidth",
                                             device + "'s arithmetic",
                                             "the overhead of small operators on " + device,
                                             "copying to " + device,
                                             host.empty() ? "the disk" : "the disk of " + host,
                                             "the link to " + host};
    return phrases.at(static_cast<size_t>(kind));
}

}  // namespace layerlane
