#include "core/report/view/situation.h"

#include <algorithm>
#include <cmath>

#include "core/base/strings.h"

namespace layerlane {

Situation::Situation(const Outline& outline, Plan judgedPlan, Machine judgedOn, Workload judgedFor,
                     std::shared_ptr<const FusedOutline> fusing, const std::string& source)
    : plan(std::move(judgedPlan)),
      machine(std::move(judgedOn)),
      workload(std::move(judgedFor)),
      layout(outline, plan, source),
      fusedOutline(std::move(fusing)),
      fused(fusedOutline
                ? std::optional(FusedPlan::of(*fusedOutline, outline, plan, machine, workload.plannedShape()))
                : std::nullopt),
      fit(fused ? fused->fit : Fit(layout, machine, workload.plannedShape())),
      prediction(layout, machine, workload.timedShape(), fused ? nullptr : &fit) {}

Plan Situation::replanned(Strategy strategy, bool forAccelerate) const {
    return makePlan(outline(), machine,
                    {workload.plannedShape(), workload.timedShape(), strategy, forAccelerate, plan});
}

Plan planForTalking(const Outline& outline, const Machine& machine, Workload workload, const Plan& earlier) {
    workload.maxNewTokens = workload.context / 2;
    PlanRequest request = PlanRequest::of(workload);
    request.earlier = earlier;
    return makePlan(outline, machine, request);
}

std::string describeSpeedChange(double secondsBefore, double secondsAfter) {
    const double factor = std::max(secondsAfter / secondsBefore, secondsBefore / secondsAfter);
    if (!std::isfinite(factor) || factor < 1.01) return "about as fast";
    const char* direction = secondsAfter > secondsBefore ? " slower" : " faster";
    if (factor < 1.5) return concat(std::lround((factor - 1) * 100), "%", direction);
    const int64_t tenths = std::llround(std::min(factor, 1e9) * 10);
    return concat(tenths / 10, tenths < 100 ? concat(".", tenths % 10) : "", "×", direction);
}

}  // namespace layerlane
