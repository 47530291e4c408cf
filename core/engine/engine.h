#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/engine/batches/run_schedule.h"
#include "core/engine/measure/calibration.h"
#include "core/engine/open/open_model.h"
#include "core/plan/machine/machine.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// This computer, and the one model that is open on it.
class Engine {
public:
    /// 0 threads leaves the choice to LibTorch.
    explicit Engine(int threads = 0);
    ~Engine();
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;

    /// As it was before any model was loaded.
    const Machine& machine() const { return machine_; }

    /// Gives machine() its measured rates, and those of the open model's disk.
    void calibrate(Measure measure, const MachineSettings& settings = {}, const Progress& progress = {});
    /// What is worth a few seconds before the open model is planned: nothing, if it is tiny.
    Measure worthMeasuring() const;

    /// If that fails, the model that was open still is.
    OpenModel& open(const ModelReference& reference, const Progress& progress = {},
                    Download download = Download::WhatCanRun);
    /// Opens it, with its weights, unless it is open so.
    OpenModel& use(const ModelReference& reference, const Progress& progress = {});
    void close();

    /// Reads a workload's inputs for the open model. What no plan could have room for is refused first, since
    /// reading it would itself break the budget.
    RunSchedule schedule(const Workload& workload, const MachineSettings& planned);

    /// Puts `plan` in force for the open model, having checked that the machine has its lanes and the memory
    /// for a run of this shape. `source` names the plan in errors. If it throws, the GPUs are held to the
    /// budgets that they had.
    void place(const Plan& plan, const MachineSettings& planned, const RunShape& shape,
               const std::string& source = "The plan", const Progress& progress = {});

private:
    OpenModel& requireModel() const;

    Machine machine_;
    std::vector<int64_t> simulatedGpus_;
    /// Those of the plan in force, which the GPUs' allocators are held to.
    std::map<Lane, int64_t> budgets_;
    std::unique_ptr<OpenModel> model_;
};

}  // namespace layerlane
