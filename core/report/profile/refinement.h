#pragma once

#include "core/plan/cost/prediction.h"
#include "core/plan/project/project.h"
#include "core/report/profile/run_result.h"

namespace layerlane {

/// The machine with the rates under which the run would have been predicted as it was measured. Simulated
/// runs teach nothing, and nor do this computer's runs about a described machine.
Machine refinedBy(Machine machine, const Layout& layout, const RunResult& result, const RunProfile& profile);

/// What a run's times depend on besides the model and the plan. A stored result refines only under the same.
std::string conditionsOf(const Machine& machine, const std::string& dtype);

/// The same from a result that a project keeps, if that can be read and was taken under these conditions.
Machine refinedByStored(Machine machine, const Outline& outline, const NamedPlan& plan,
                        const std::string& dtype);

}  // namespace layerlane
