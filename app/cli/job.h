#pragma once

#include <optional>
#include <string>

#include "app/cli/options.h"
#include "core/engine/batches/run_schedule.h"
#include "core/engine/engine.h"
#include "core/plan/fused_outline.h"
#include "core/plan/planners/planner.h"
#include "core/plan/project/project.h"

namespace layerlane::cli {

/// The model that the command line names, itself or by its project, with the adapter that it chooses and no
/// draft.
ModelReference modelNamedBy(const Options& options);

/// The model opened, with the defaults, the project and the flags merged in that order.
class Job {
public:
    explicit Job(const Options& options);

    Project& project() { return project_; }
    OpenModel& model() const { return model_; }

    struct Planned {
        /// With the best rates that are known.
        Machine machine;
        Plan plan;
        Layout layout;
        /// Whether the fastest strategy made it, so that no other would fit where it does not.
        bool isBestPossible = false;
        /// Of the fused modules, if the model is to run fused.
        std::optional<Layout> fused;

        const Layout& layoutInMemory() const { return fused ? *fused : layout; }
    };

    /// The machine that is planned for. Throws InputError if the context is past the model's limit.
    Machine machineToPlanFor();
    /// For the project's workload.
    Planned plan();
    /// Puts them in the project.
    void measureLosses();

    struct Prepared : Planned {
        RunSchedule schedule;
    };

    /// Reads the inputs, and puts the plan for them in force on this computer.
    Prepared prepareRun();
    /// Puts a plan in force on this computer that has room for a conversation of that shape.
    Planned prepareConversation(const RunShape& shape);

    /// Saves that plan and result in the project that -o names, if any.
    void saveProject(const Plan& plan, const std::optional<Json>& result = {});

private:
    void connectToHosts();
    Machine ratedMachine(const MachineSettings& settings);
    PrecisionRules precisionRules() const;
    Plan planAnew(const Machine& machine, PlanRequest& request) const;
    /// The device map, else the project's plan, else the planner's.
    Planned choosePlan(Machine machine, PlanRequest request);
    /// Changes the plan as running it fused would.
    void allowForFusing(Planned& planned);

    const Options& options_;
    /// As it was read, before the flags.
    Project start_;
    Project project_;
    Engine engine_;
    OpenModel& model_;
    /// For a plan that is to run fused, where the model itself is not run.
    std::optional<FusedOutline> fusedOutline_;
    std::string planSource_ = "The plan";
};

}  // namespace layerlane::cli
