#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "core/device/activity.h"
#include "core/engine/measure/scoped_hooks.h"
#include "core/engine/measure/timeline.h"
#include "core/models/parts/layer_state.h"
#include "core/plan/layout.h"
#include "core/report/profile/detail_pace.h"

namespace layerlane {

struct ProfileListeners {
    /// Without this, no hooks are added, and the peaks alone are measured.
    std::function<void(const std::vector<CallRecord>&)> records;
    std::function<void(const TracePiece&)> trace;
};

/// Puts a profiling hook on every module for as long as it exists, and streams what each call costs. The
/// parts of a module that lies wholly on one GPU are timed in the prompt, and then as a DetailPace allows.
/// Layers are always timed.
class Profiler final : private ActivityListener {
public:
    /// `modules` go by id, and may be null. On `stop`, a module that is waiting for its weights throws
    /// Cancelled before the next slice.
    Profiler(const std::vector<Module*>& modules, const Layout& layout, ProfileListeners listeners,
             std::stop_token stop = {});

    /// For a plan that is put in force between two steps. The peaks start again.
    void follow(const Layout& layout);

    void beginStep(int64_t round, int64_t step, const LayerStates& states);
    /// Delivers the rest of the step's records. A token's on a GPU are left until the next token keeps that
    /// busy.
    void endStep();
    /// Delivers all that is left.
    void finish() { deliver(true); }
    /// For a step that goes on in another computer: delivers what there is, and times nothing until the next
    /// call.
    void pause();
    double secondsIntoRun(std::chrono::steady_clock::time_point time) const {
        return timeline_.secondsIntoRun(time);
    }
    /// For a step that called nothing, since an earlier pass had guessed its token.
    void noteForeseenStep();

    /// The most that each lane's allocator has taken under this plan.
    std::map<Lane, int64_t> peakBytes();

private:
    class ProfilingHook;
    using Clock = std::chrono::steady_clock;

    /// A module's call under way.
    struct Frame {
        ModuleId module = rootModule;
        int64_t workingAtEntry = 0;
        ModuleMemory memory;
        /// Kept apart so that each group counts once.
        std::map<const Weight*, int64_t> tiedWeights;
    };
    struct Gauge {
        int64_t working = 0;
        int64_t peak = 0;
        /// Since its last point in the trace, and that point's.
        int64_t recentPeak = 0;
        int64_t traced = -1;
    };

    bool skips(ModuleId id) const { return isQuick_ && isSampled_[id]; }
    void chooseSampled(const Layout& layout);
    void enter(ModuleId id);
    void weigh(const Module& module);
    void exit(const Module& module, Value& output);
    void begin(Activity activity, c10::Device device) override;
    void end() noexcept override;
    void wasRead(int queue, Moment begun, Moment ended) override { timeline_.addRead(queue, begun, ended); }
    void beginCopy(c10::Device device) override { timeline_.beginCopy(device); }
    void endCopy(c10::Device device) override { timeline_.endCopy(device, layer_); }
    void traceMemory(bool evenIfUnchanged);
    void switchTo(Activity activity, c10::Device device);
    void readGauge(c10::Device device);
    void deliver(bool wait);

    ProfileListeners listeners_;
    std::stop_token stop_;
    Timeline timeline_;
    Clock::time_point lastDelivery_ = Clock::now();
    /// By module.
    std::vector<c10::Device> devices_;
    std::vector<bool> isLayer_;
    std::vector<bool> isSampled_;
    /// Whether it is a block that runs straight after the one before it, on the same GPU.
    std::vector<bool> followsOnGpu_;
    std::vector<c10::Device> gpus_;
    DetailPace pace_;
    /// Whether this step leaves the sampled modules out.
    bool isQuick_ = false;
    Clock::time_point stepBegun_;
    /// The last layer of the step before, while that step's records have not been delivered.
    std::optional<ModuleId> closingLayer_;
    const LayerStates* states_ = nullptr;
    int64_t round_ = 0;
    int64_t step_ = 0;
    /// The one last entered.
    ModuleId layer_ = rootModule;
    std::vector<Frame> frames_;
    /// Where the innermost module computes, and where the span under way is timed.
    c10::Device computeDevice_ = c10::kCPU;
    c10::Device spanDevice_ = c10::kCPU;
    int openActivities_ = 0;
    std::map<Lane, Gauge> gauges_;
    /// Over all devices.
    int64_t working_ = 0;
    ScopedHooks hooks_{"profiler"};
};

}  // namespace layerlane
