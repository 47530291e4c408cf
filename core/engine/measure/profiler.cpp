#include "core/engine/measure/profiler.h"

#include <algorithm>
#include <utility>

#include "core/base/log.h"
#include "core/base/statistics.h"
#include "core/device/devices.h"
#include "core/device/memory.h"
#include "core/device/out_of_memory.h"
#include "core/nn/stored_matrix.h"

namespace layerlane {
namespace {

/// How often a slow step shows its progress.
constexpr std::chrono::milliseconds deliveryInterval(50);

}  // namespace

class Profiler::ProfilingHook final : public Hook {
public:
    ProfilingHook(Profiler& profiler, ModuleId id) : profiler_(profiler), id_(id) {}

    void beforeForward(Module& /*module*/, Arguments& /*arguments*/) override {
        if (!profiler_.skips(id_)) profiler_.enter(id_);
    }

    // By now the alignment hook has brought the weights.
    Value forward(Module& module, Arguments& arguments, const Forward& next) override {
        if (!profiler_.skips(id_)) profiler_.weigh(module);
        return next(arguments);
    }

    void afterForward(Module& module, Value& output) override {
        if (!profiler_.skips(id_)) profiler_.exit(module, output);
    }
    bool mayBeSkipped(c10::Device /*gpu*/) const override { return profiler_.skips(id_); }
    std::string describe() const override { return "ProfilingHook"; }

private:
    Profiler& profiler_;
    ModuleId id_;
};

Profiler::Profiler(const std::vector<Module*>& modules, const Layout& layout, ProfileListeners listeners,
                   std::stop_token stop)
    : listeners_(std::move(listeners)),
      stop_(std::move(stop)),
      timeline_(listeners_.records && listeners_.trace),
      isLayer_(layout.outline().size()) {
    for (const ModuleId layer : layout.outline().layers()) isLayer_[layer] = true;
    follow(layout);
    if (!listeners_.records) return;
    for (ModuleId id = rootModule; std::cmp_less(id, modules.size()); ++id) {
        if (modules[id] != nullptr) hooks_.add(*modules[id], std::make_shared<ProfilingHook>(*this, id));
    }
}

void Profiler::follow(const Layout& layout) {
    if (closingLayer_) finish();
    // A lane that has been left is still drawn, with what remains on it.
    for (const auto& [lane, gauge] : gauges_) timeline_.addMemory(lane, readMemory(deviceOf(lane)).total);
    gauges_ = {{Lane::cpu(), {}}};
    devices_.clear();
    gpus_.clear();
    for (const Placement& placement : layout.placements()) {
        devices_.push_back(deviceOf(placement.runsOn));
        for (const Lane lane : {placement.runsOn, placement.promptOn}) {
            if (gauges_.try_emplace(lane).second) gpus_.push_back(deviceOf(lane));
        }
    }
    chooseSampled(layout);
    for (auto& [lane, gauge] : gauges_) gauge.working = readMemory(deviceOf(lane)).working;
    spanDevice_ = c10::kCPU;
}

void Profiler::chooseSampled(const Layout& layout) {
    const Outline& outline = layout.outline();
    std::vector<bool> isWhole(outline.size(), true);
    for (ModuleId id = outline.size() - 1; id > rootModule; --id) {
        const Placement& place = layout[id];
        isWhole[id] = isWhole[id] && place.runsOn.isGpu() && !place.isStreamed() && !place.cache.isInRam;
        const ModuleId parent = outline[id].parent;
        if (!isWhole[id] || devices_[id] != devices_[parent]) isWhole[parent] = false;
    }
    isSampled_.assign(outline.size(), false);
    followsOnGpu_.assign(outline.size(), false);
    std::optional<ModuleId> before;
    for (const ModuleId layer : outline.layers()) {
        for (ModuleId part = layer + 1; part < outline[layer].end; ++part)
            isSampled_[part] = isWhole[outline[part].parent];
        const ModuleId parent = outline[layer].parent;
        followsOnGpu_[layer] = before && outline[*before].parent == parent &&
                               outline[parent].role == ModuleRole::List && isWhole[*before] &&
                               isWhole[layer] && devices_[*before] == devices_[layer];
        before = layer;
    }
    pace_ = {};
}

void Profiler::beginStep(int64_t round, int64_t step, const LayerStates& states) {
    round_ = round;
    step_ = step;
    states_ = &states;
    layer_ = rootModule;
    isQuick_ = step > 0 && !gpus_.empty() && !pace_.wantsDetail();
    stepBegun_ = Clock::now();
    timeline_.beginStep(gpus_);
}

void Profiler::endStep() {
    if (listeners_.trace) traceMemory(true);
    // A token that an earlier pass had guessed calls no layer.
    const bool isTokenOnGpu = step_ > 0 && !gpus_.empty() && layer_ != rootModule;
    if (!isTokenOnGpu) return finish();
    pace_.note(secondsSince(stepBegun_));
    closingLayer_ = layer_;
}

void Profiler::pause() {
    if (!listeners_.records) return;
    timeline_.pause();
    finish();
}

void Profiler::noteForeseenStep() {
    if (listeners_.records) listeners_.records({{.step = step_, .round = round_}});
}

void Profiler::traceMemory(bool evenIfUnchanged) {
    for (auto& [lane, gauge] : gauges_) {
        if (evenIfUnchanged) readGauge(deviceOf(lane));
        const int64_t bytes = std::exchange(gauge.recentPeak, 0);
        // Nothing means that it has not been read, and so has not been used.
        if (bytes == 0 || (bytes == gauge.traced && !evenIfUnchanged)) continue;
        gauge.traced = bytes;
        timeline_.addMemory(lane, bytes);
    }
}

std::map<Lane, int64_t> Profiler::peakBytes() {
    std::map<Lane, int64_t> peaks;
    for (const auto& [lane, gauge] : gauges_) {
        readGauge(deviceOf(lane));
        peaks[lane] = gauge.peak;
    }
    return peaks;
}

void Profiler::enter(ModuleId id) {
    if (isLayer_[id]) layer_ = id;
    computeDevice_ = devices_[id];
    if (isQuick_ && followsOnGpu_[id] && spanDevice_ == computeDevice_) {
        // The event that ended the block before serves to begin this one.
        timeline_.giveOpenSpanTo(id);
    } else {
        switchTo(Activity::Compute, computeDevice_);
    }
    timeline_.enter();
    frames_.push_back({id, working_});
}

void Profiler::weigh(const Module& module) {
    Frame& frame = frames_.back();
    for (const Weight* weight : module.weights()) {
        if (!weight->isLoaded()) continue;
        const int64_t bytes = weight->stored() != nullptr
                                  ? weight->stored()->bytes()
                                  : static_cast<int64_t>(weight->get().storage().nbytes());
        if (weight->isTied()) {
            frame.tiedWeights[&weight->firstTied()] = bytes;
        } else {
            frame.memory.weights += bytes;
        }
    }
}

void Profiler::exit(const Module& module, Value& output) {
    // The caller goes on where the output is.
    output.forEachTensor([&](const at::Tensor& tensor) { computeDevice_ = tensor.device(); });
    switchTo(Activity::Compute, computeDevice_);

    Frame frame = std::move(frames_.back());
    frames_.pop_back();
    frame.memory.cache += states_->bytesOf(module);
    CallRecord record{.module = frame.module, .step = step_, .memory = frame.memory, .round = round_};
    for (const auto& [group, bytes] : frame.tiedWeights) record.memory.weights += bytes;
    timeline_.exit(record);
    if (listeners_.trace && isLayer_[frame.module]) traceMemory(false);

    if (frames_.empty()) return;
    Frame& caller = frames_.back();
    caller.memory.weights += frame.memory.weights;
    caller.memory.cache += frame.memory.cache;
    caller.memory.activations = std::max(
        caller.memory.activations, frame.workingAtEntry + frame.memory.activations - caller.workingAtEntry);
    caller.tiedWeights.merge(frame.tiedWeights);
    // After the last layer the host has nothing to do but wait for the GPU.
    if (frame.module == closingLayer_ || Clock::now() - lastDelivery_ > deliveryInterval) deliver(false);
}

void Profiler::begin(Activity activity, c10::Device device) {
    if (stop_.stop_requested() && !frames_.empty()) throw Cancelled();
    if (openActivities_++ == 0 && !frames_.empty()) switchTo(activity, device);
}

void Profiler::end() noexcept {
    try {
        if (--openActivities_ == 0 && !frames_.empty()) switchTo(Activity::Compute, computeDevice_);
    } catch (const std::exception& error) {
        // A device in this state fails its next operation too, which can be reported properly.
        warn(messageOf(error));
    }
}

void Profiler::switchTo(Activity activity, c10::Device device) {
    timeline_.switchTo(activity, device, layer_);
    // A GPU's allocator is slow to ask, and keeps its peak until it is.
    if (isQuick_ && !device.is_cpu() && device == spanDevice_) return;
    // Only the devices on either side of the switch, and the host, can have allocated.
    readGauge(c10::kCPU);
    if (!spanDevice_.is_cpu()) readGauge(spanDevice_);
    if (!device.is_cpu() && device != spanDevice_) readGauge(device);
    spanDevice_ = device;
}

void Profiler::readGauge(c10::Device device) {
    const MemoryReading reading = readMemory(device);
    Gauge& gauge = gauges_[laneOf(device)];
    if (!frames_.empty()) {
        Frame& frame = frames_.back();
        const int64_t peak = working_ - gauge.working + reading.workingPeak;
        frame.memory.activations = std::max(frame.memory.activations, peak - frame.workingAtEntry);
    }
    working_ += reading.working - gauge.working;
    gauge.working = reading.working;
    gauge.peak = std::max({gauge.peak, reading.totalPeak, reading.reservedPeak});
    gauge.recentPeak = std::max(gauge.recentPeak, reading.totalPeak);
}

void Profiler::deliver(bool wait) {
    if (wait) closingLayer_.reset();
    const std::vector<CallRecord> records = timeline_.collect(wait);
    if (!records.empty()) listeners_.records(records);
    if (listeners_.trace) listeners_.trace(timeline_.takeTrace());
    lastDelivery_ = Clock::now();
}

}  // namespace layerlane
