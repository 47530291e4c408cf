#pragma once

#include <string>

#include "app/cli/options.h"
#include "core/engine/engine.h"
#include "core/engine/run_inputs.h"
#include "core/plan/planner.h"
#include "core/plan/project.h"

namespace layerlane::cli {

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
    };

    /// For the project's workload.
    Planned plan();

    struct Prepared : Planned {
        RunSchedule schedule;
    };

    /// Reads the inputs, and puts the plan for them in force on this computer.
    Prepared prepareRun();

    /// Saves the project with that plan and result, if a file was named.
    void saveProject(const Plan& plan, const std::optional<Json>& result = {});

private:
    Machine ratedMachine(const MachineSettings& settings);
    PrecisionRules precisionRules() const;
    Plan planAnew(const Machine& machine, PlanRequest& request) const;
    /// The device map, else the project's plan, else the planner's.
    Planned choosePlan(Machine machine, PlanRequest request);

    const Options& options_;
    Project project_;
    Engine engine_;
    OpenModel& model_;
    std::string planSource_ = "The plan";
};

}  // namespace layerlane::cli
