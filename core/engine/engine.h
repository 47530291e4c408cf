#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "core/engine/batches/run_schedule.h"
#include "core/engine/cluster/cluster.h"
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

    /// This computer's lanes, with the memory that was free when the engine started, and those of the other
    /// computers that it has reached.
    Machine machine() const { return cluster_.beside(machine_); }

    /// Gives machine() its rates, including those of the open model's disk. `measure` says which to measure
    /// now rather than load from the cache. Measuring keeps within the budgets in `settings`.
    void calibrate(Measure measure, const MachineSettings& settings = {}, const Progress& progress = {});
    /// The same, for the disk that holds those tensors.
    void calibrate(Measure measure, const MachineSettings& settings, const Progress& progress,
                   const std::vector<TensorLocation>& tensors);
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

    /// Starts an engine on that one of the hosts in `settings`, unless one is running, so that its lanes join
    /// machine(). A model must be open. Throws InputError if the user has not entered the host, and HostLost.
    void connect(const AddedHost& host, const MachineSettings& settings, const Progress& progress = {});
    /// The same for the hosts that `plan` uses.
    void connect(const Plan& plan, const MachineSettings& settings, const Progress& progress = {});
    /// Ends the engines on the hosts that `settings` does not have. Connecting and placing do that too.
    void keepOnly(const MachineSettings& settings) { cluster_.keepOnly(settings); }

    /// Reads a workload's inputs for the open model. What no plan could have room for is refused first, since
    /// reading it would itself break the budget.
    RunSchedule schedule(const Workload& workload, const MachineSettings& planned);

    /// Loads the open model's weights as `plan` says. First it checks that the machine has the plan's lanes,
    /// and the memory for a run of that shape, and throws InputError if not. `source` names the plan in those
    /// errors. If it throws, the GPUs keep the limits that they had. During a run, each lane must also have
    /// room for the KV caches that are to leave it, and no block may change computers. Other
    /// computers that the plan uses are connected to, and load their parts.
    void place(const Plan& plan, const MachineSettings& planned, const RunShape& shape,
               const std::string& source = "The plan", const Progress& progress = {},
               Moment moment = Moment::BetweenRuns);
    /// This computer's part of that, once the plan has been found to fit.
    void load(const Loading& loading, const DraftCosts& drafts, const Progress& progress);

private:
    OpenModel& requireModel() const;

    Machine machine_;
    std::vector<int64_t> simulatedGpus_;
    /// Those of the plan in force, which the GPUs' allocators are held to.
    std::map<Lane, int64_t> budgets_;
    /// Before the model, whose sessions speak to it.
    Cluster cluster_;
    std::unique_ptr<OpenModel> model_;
};

}  // namespace layerlane
