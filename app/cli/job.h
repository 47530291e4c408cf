#pragma once

#include <string>

#include "app/cli/options.h"
#include "core/engine/engine.h"
#include "core/engine/run_inputs.h"
#include "core/plan/project.h"

namespace layerlane::cli {

/// The model opened, with the defaults, the project and the flags merged in that order.
class Job {
public:
    explicit Job(const Options& options);

    Project& project() { return project_; }
    OpenModel& model() const { return model_; }
    Machine machine() const { return engine_.machine().with(project_.machine); }
    /// What to call the plan in messages.
    const std::string& planSource() const { return planSource_; }

    /// The device map, else the project's plan, else the planner's.
    Plan choosePlan(const Machine& machine, const RunShape& shape);

    /// Reads the inputs, and puts the chosen plan in force.
    RunInputs prepareRun();

private:
    const Options& options_;
    Project project_;
    Engine engine_;
    OpenModel& model_;
    std::string planSource_ = "The plan";
};

}  // namespace layerlane::cli
