#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <vector>

#include "core/device/activity.h"
#include "core/engine/scoped_hooks.h"
#include "core/engine/timeline.h"
#include "core/models/kv_cache.h"
#include "core/plan/layout.h"

namespace layerlane {

using SampleListener = std::function<void(const std::vector<ModuleSample>&)>;

/// Puts a profiling hook on every module for as long as it exists, and streams what each call costs.
class Profiler final : private ActivityListener {
public:
    /// Without a listener it adds no hooks, and measures the peaks alone.
    Profiler(Module& model, const Layout& layout, const KvCache& cache, SampleListener listener);

    void beginStep(int64_t step);
    /// Delivers the rest of the step's samples.
    void endStep();

    /// The most that each lane's allocator has held since this was made.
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
    };

    void enter(ModuleId id, c10::Device device);
    void weigh(const Module& module);
    void exit(const Module& module, Value& output);
    void begin(Activity activity, c10::Device device) override;
    void end() noexcept override;
    void switchTo(Activity activity, c10::Device device);
    void readGauge(c10::Device device);
    void deliver(bool wait);

    const KvCache& cache_;
    SampleListener listener_;
    Timeline timeline_;
    const Clock::time_point start_ = Clock::now();
    Clock::time_point lastDelivery_ = start_;
    int64_t step_ = 0;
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
