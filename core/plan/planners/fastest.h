#pragma once

#include "core/plan/planners/plan_request.h"

namespace layerlane {

/// Tries a few recipes for filling the lanes, judging each by the very fit and prediction that users see; a
/// small model's best plan is then improved move by move. Its work is linear in the size of the outline.
Layout placeFastest(const Layout& earlier, const Machine& machine, const PlanRequest& request);

}  // namespace layerlane
