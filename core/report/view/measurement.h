#pragma once

#include <map>
#include <optional>

#include "core/plan/project/project.h"
#include "core/report/profile/run_result.h"
#include "core/report/profile/trace.h"
#include "core/report/view/run_review.h"

namespace layerlane {

/// One run's figures, with the plan that they belong to. The outline must outlive it.
struct Measurement {
    Measurement(const Outline& outline, Plan measuredPlan, Machine measuredOn, const RunShape& expected);
    /// Nothing if the plan has no result that can be read.
    static std::optional<Measurement> stored(const Outline& outline, const NamedPlan& named,
                                             const Machine& machine);

    Plan plan;
    Layout layout;
    /// This computer as the run found it, with the rates known before the run.
    Machine machine;
    /// For the run as it went, once it has finished.
    Prediction prediction;
    bool simulated = false;
    bool fused = false;
    /// The choices that it was run with; nothing if that was before the project was opened.
    std::optional<Speedups> speedups;
    RunProfile profile;
    Trace trace;
    std::map<std::pair<ModuleId, Phase>, CallShapes> shapes;
    /// The use of experts so far.
    Routing routing;
    /// When in the trace the plan changed.
    std::vector<double> replannedAt;
    /// Nothing until the run has finished.
    std::optional<RunResult> result;

    const char* kindOfFigures() const { return simulated ? "simulated" : "measured"; }
    bool isOf(const Plan& other, bool otherIsFused) const { return fused == otherIsFused && plan == other; }
    /// The median once the run has finished, and the mean until then. For a model that does not generate,
    /// that of its one pass.
    std::optional<double> secondsPerToken() const;

    /// Nothing until the run has finished.
    std::optional<RunReview> review() const;

    /// The same run, going on under another plan. Only the trace and the shapes carry over.
    Measurement continuedWith(const Plan& other, const Machine& now) const;
    void finish(const RunResult& finished);
};

}  // namespace layerlane
