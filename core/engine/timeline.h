#pragma once

#include <c10/core/Event.h>

#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "core/device/activity.h"
#include "core/profile/sample.h"

namespace layerlane {

/// Cuts a step into spans, each timed on the device that it holds up: the CPU by the clock, a GPU by events
/// in its stream. Events are read only once they have passed, so the host never waits for a layer.
class Timeline {
public:
    void beginStep(double secondsIntoRun);
    /// Ends the span under way and begins another.
    void switchTo(Activity activity, c10::Device device);

    /// A module's call is the spans between these two. `sample` lacks only its times.
    void enter();
    void exit(const ModuleSample& sample);

    /// The samples whose spans have all ended; with `wait`, all of them.
    std::vector<ModuleSample> collect(bool wait);

private:
    struct Stamp {
        explicit Stamp(c10::Device where);

        c10::Device device;
        std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
        std::optional<c10::Event> event;
    };
    struct Span {
        Activity activity;
        std::shared_ptr<Stamp> begin;
        std::shared_ptr<Stamp> end;
    };
    struct Enter {};

    bool addTime(const Span& span, bool wait);

    std::optional<Span> open_;
    std::deque<std::variant<Span, Enter, ModuleSample>> log_;
    double stepStart_ = 0;
    /// Of the spans collected in this step, and what that was as each open module was entered.
    ModuleTimes elapsed_;
    std::vector<ModuleTimes> entered_;
};

}  // namespace layerlane
