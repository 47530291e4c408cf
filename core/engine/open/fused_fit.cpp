#include "core/engine/open/fused_fit.h"

#include "core/base/error.h"

namespace layerlane {

FusedOutline outlineIfFused(const OpenModel& model) {
    if (const std::string& obstacle = model.summary().whyItCannotFuse; !obstacle.empty())
        throw InputError(obstacle);
    const std::unique_ptr<Model> twin = model.buildTwin();
    return Fusion(*twin, model.outline(), model.weights(), {}).outline();
}

Fit fitOf(const OpenModel& model, const Plan& plan, const Machine& machine, const RunShape& shape) {
    const Fusion* fusion = model.fusion();
    return {fusion != nullptr ? fusion->outline().layoutOf(plan) : Layout(model.outline(), plan), machine,
            shape};
}

}  // namespace layerlane
