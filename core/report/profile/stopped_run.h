#pragma once

#include <optional>
#include <vector>

#include "core/plan/layout.h"
#include "core/plan/model/workload.h"
#include "core/report/profile/run_profile.h"

namespace layerlane {

/// What is known of a run that was stopped, and so has no result: the figures of the modules that it got to.
struct StoppedRun {
    const Layout& layout;
    const RunProfile& profile;
    /// That which it was to have.
    RunShape shape;
    bool simulated = false;
    bool fused = false;

    const char* kindOfFigures() const { return simulated ? "simulated" : "measured"; }

    /// As runReport(), with "stopped": true and without what only a finished run has. Its times are means.
    Json report(const std::vector<ModuleId>& modules) const;
    /// As storedReport(), but without the conditions: it refines no prediction.
    Json storedReport() const;

    /// Whether a plan's stored result is to give way to it. A run that did not get through its prompt says
    /// less than one that did.
    bool supersedes(const Json& stored) const;

    /// The shape of the run that a report describes; nothing unless that was stopped.
    static std::optional<RunShape> shapeIn(const JsonView& report);
};

}  // namespace layerlane
