#include "core/report/view/measurement.h"

#include "core/base/error.h"
#include "core/report/profile/stopped_run.h"

namespace layerlane {

Measurement::Measurement(const Outline& outline, Plan measuredPlan, Machine measuredOn,
                         const RunShape& expected)
    : plan(std::move(measuredPlan)),
      layout(outline, plan),
      machine(std::move(measuredOn)),
      prediction(layout, machine, expected),
      simulated(machine.isSimulated() && layout.usesGpus()),
      profile(outline.size()) {}

std::optional<Measurement> Measurement::stored(const Outline& outline, const NamedPlan& named,
                                               const Machine& machine) {
    const JsonView view(named.result, named.name);
    if (!view) return std::nullopt;
    try {
        const std::optional<RunShape> stopped = StoppedRun::shapeIn(view);
        std::optional<RunResult> result;
        if (!stopped) result = RunResult::fromJson(view);
        Measurement measurement(outline, named.plan, machine,
                                result ? result->shape() : stopped.value_or(RunShape()));
        measurement.profile = RunProfile::fromJson(view["modules"], outline);
        measurement.simulated = view["figures"].textOr("") == "simulated";
        measurement.fused = view["fused"].flagOr(false);
        if (result) measurement.routing = result->routing;
        measurement.result = std::move(result);
        return measurement;
    } catch (const InputError&) {
        return std::nullopt;  // The plan is worth opening without its figures.
    }
}

std::optional<double> Measurement::secondsPerToken() const {
    if (result) return prediction.generates ? result->secondsPerToken : result->prefillSeconds;
    const RunProfile::Entry& whole = profile[rootModule];
    return whole.generationSteps > 0 ? std::optional(whole.times(Phase::Generation).total()) : std::nullopt;
}

std::optional<RunReview> Measurement::review() const {
    return result ? std::optional(RunReview(*result, profile, prediction)) : std::nullopt;
}

Measurement Measurement::continuedWith(const Plan& other, const Machine& now) const {
    Measurement next(layout.outline(), other, now, prediction.shape);
    next.fused = fused;
    next.speedups = speedups;
    next.trace = trace;
    next.shapes = shapes;
    next.replannedAt = replannedAt;
    if (trace.end() > 0) next.replannedAt.push_back(trace.end());
    return next;
}

void Measurement::finish(const RunResult& finished) {
    result = finished;
    routing = finished.routing;
    prediction = Prediction(layout, machine, finished.shape());
}

}  // namespace layerlane
