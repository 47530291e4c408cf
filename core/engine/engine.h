#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "core/engine/batches/run_schedule.h"
#include "core/engine/measure/calibration.h"
#include "core/engine/open/open_model.h"
#include "core/plan/machine/machine.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// Owns the one model that is open in this process, and knows the computer that it runs on. The command line
/// and the window's server both work through it.
class Engine {
public:
    enum class Moment : uint8_t { BetweenRuns, DuringRun };

    /// Detects the machine, and sets LibTorch's number of CPU threads; 0 keeps LibTorch's default, and uses
    /// fewer of them while other programs are busy.
    explicit Engine(int threads = 0);
    ~Engine();
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;

    /// This computer's lanes, with the memory that was free when the engine started.
    const Machine& machine() const { return machine_; }

    /// Gives machine() its rates, including those of the open model's disk. `measure` says which to measure
    /// now rather than load from the cache. Measuring keeps within the budgets in `settings`.
    void calibrate(Measure measure, const MachineSettings& settings = {}, const Progress& progress = {});
    /// The `measure` to use before planning the open model. A tiny model is not worth the seconds that it
    /// takes.
    Measure worthMeasuring() const;

    /// Opens a model in place of the current one, which becomes invalid. If this throws, the current one
    /// stays open.
    OpenModel& open(const ModelReference& reference, const Progress& progress = {},
                    Download download = Download::WhatCanRun);
    /// Returns the open model if it is `reference`, and has what `download` asks for. Otherwise opens it.
    OpenModel& use(const ModelReference& reference, const Progress& progress = {},
                   Download download = Download::WhatCanRun);
    void close();

    /// Reads a workload's inputs for the open model. What no plan could have room for is refused first, since
    /// reading it would itself break the budget.
    RunSchedule schedule(const Workload& workload, const MachineSettings& planned);

    /// Loads the open model's weights as `plan` says. First it checks that the machine has the plan's lanes,
    /// and the memory for a run of that shape, and throws InputError if not. `source` names the plan in those
    /// errors. If it throws, the GPUs keep the limits that they had. During a run, each lane must also have
    /// room for the KV caches that are to leave it.
    void place(const Plan& plan, const MachineSettings& planned, const RunShape& shape,
               const std::string& source = "The plan", const Progress& progress = {},
               Moment moment = Moment::BetweenRuns);

private:
    OpenModel& requireModel() const;

    Machine machine_;
    std::vector<int64_t> simulatedGpus_;
    /// Those of the plan in force, which the GPUs' allocators are held to.
    std::map<Lane, int64_t> budgets_;
    std::unique_ptr<OpenModel> model_;
};

}  // namespace layerlane
