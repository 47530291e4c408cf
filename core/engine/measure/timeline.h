#pragma once

#include <c10/core/Event.h>

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "core/device/activity.h"
#include "core/report/profile/trace.h"

namespace layerlane {

/// Cuts a step into spans, each timed on the device that it holds up: the CPU by the clock, a GPU by events
/// in its stream. Events are read only once they have passed, so the host never waits for a layer.
class Timeline {
public:
    using Clock = std::chrono::steady_clock;

    /// With `keepsTrace`, it also notes when each span was.
    explicit Timeline(bool keepsTrace) : keepsTrace_(keepsTrace) {}

    /// The GPUs in use must be idle. Earlier steps need not have been collected.
    void beginStep(const std::vector<c10::Device>& gpus);
    /// Ends the span under way and begins another.
    void switchTo(Activity activity, c10::Device device, ModuleId layer);
    /// Ends the span under way. The time until the next belongs to no device of this computer.
    void pause();
    /// Gives the span under way to another layer, which takes no event.
    void giveOpenSpanTo(ModuleId layer);

    /// A module's call is the spans between these two. `record` lacks only its times.
    void enter();
    void exit(const CallRecord& record);

    /// The records whose spans have all ended; with `wait`, all of them.
    std::vector<CallRecord> collect(bool wait);

    // These go to the trace alone.
    void addRead(int queue, Clock::time_point begun, Clock::time_point ended);
    void beginCopy(c10::Device device);
    void endCopy(c10::Device device, ModuleId layer);
    void addMemory(Lane lane, int64_t bytes);
    /// What has been added or collected since it was last taken.
    TracePiece takeTrace();
    double secondsIntoRun(Clock::time_point time) const;

private:
    /// By device. Making and destroying an event costs more than recording it.
    using SpareEvents = std::map<c10::DeviceIndex, std::vector<c10::Event>>;
    struct Stamp {
        Stamp(c10::Device where, SpareEvents& pool);
        ~Stamp();
        Stamp(const Stamp&) = delete;
        Stamp& operator=(const Stamp&) = delete;

        c10::Device device;
        Clock::time_point time = Clock::now();
        std::optional<c10::Event> event;
        /// When its GPU got to it, in seconds into the run, once that is known.
        std::optional<double> reached;
        SpareEvents& spare;
    };
    struct Stretch {
        Span::Kind kind;
        ModuleId layer;
        std::shared_ptr<Stamp> begin;
        std::shared_ptr<Stamp> end;
    };
    struct Enter {};
    /// For each GPU, a moment of a step that is known both by the clock and as an event.
    using Anchors = std::map<c10::DeviceIndex, std::shared_ptr<Stamp>>;
    struct StepStart {
        double seconds;
        Anchors anchors;
    };

    std::shared_ptr<Stamp> stamp(c10::Device device) { return std::make_shared<Stamp>(device, spareEvents_); }
    /// Whether the GPU has got to it, which with `wait` it then has.
    static bool hasPassed(const Stamp& stamp, bool wait);
    bool start(const StepStart& step, bool wait);
    bool addTime(const Stretch& stretch, bool wait);
    void addToTrace(const Stretch& stretch, double seconds);

    bool keepsTrace_;
    /// Before all that holds stamps, which give their events back to it.
    SpareEvents spareEvents_;
    const Clock::time_point start_ = Clock::now();
    std::optional<Stretch> open_;
    std::deque<std::variant<Stretch, Enter, CallRecord, StepStart>> log_;
    std::shared_ptr<Stamp> copyBegun_;
    /// Those of the step that is being collected.
    Anchors anchors_;
    TracePiece trace_;
    /// The latest span in it of a device's own, which the next may continue.
    std::optional<size_t> latest_;
    double stepStart_ = 0;
    /// Of the spans collected in this step, and what that was as each open module was entered.
    ModuleTimes elapsed_;
    std::vector<ModuleTimes> entered_;
};

}  // namespace layerlane
