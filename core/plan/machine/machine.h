#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/json_view.h"
#include "core/plan/machine/gpu_reservation.h"
#include "core/plan/machine/lane.h"
#include "core/plan/machine/rates.h"

namespace layerlane {

struct MachineLane {
    Lane lane;
    std::string name;
    /// Both 0 for the disk, which holds the checkpoint already.
    int64_t capacity = 0;
    int64_t budget = 0;
    /// The part of the budget for what no allocator sees: code paged in, stacks, and the heap's own waste.
    int64_t reserve = 0;
    /// What numerical libraries take from the allocator for themselves.
    int64_t workspace = 0;
    bool simulated = false;
    Rates rates;
    /// What CUDA takes of a card that is simulated or described, and no budget can have. A real card's free
    /// memory is without it already.
    int64_t context = 0;

    /// What hardware it is, for telling whether figures from another time apply.
    std::string hardware;

    AllocatorKind allocator = AllocatorKind::Exact;
    /// Whether a described card's memory is a part of the CPU's, so that what it holds counts against both.
    bool sharesCpuMemory = false;

    /// What a CUDA context takes from a card of this size, before any tensor does.
    static int64_t contextOn(int64_t capacity);

    /// Everything that a simulated card of this size leaves for tensors.
    static MachineLane simulatedGpu(int index, int64_t capacity);
    static MachineLane describedGpu(int index, const std::string& name, int64_t capacity, const Rates& rates);
    static MachineLane gpu(int index, const std::string& name, int64_t capacity, int64_t free);
    static MachineLane cpu(int64_t capacity, int64_t available, int threads);
    static MachineLane disk();
};

struct Machine;

/// What the user changed about the machine. Kept in the project.
struct MachineSettings {
    std::map<Lane, int64_t> budgets;
    /// Capacities. When there are any, they stand in for the real GPUs.
    std::vector<int64_t> simulatedGpus;
    /// Whether the disk lane reads through the page cache rather than past it.
    bool bufferedReads = false;
    /// A MachineDescription to plan for instead of this computer, as it was written; or null.
    Json described;

    bool operator==(const MachineSettings&) const = default;

    /// For another machine, to which the budgets and the simulated cards do not carry over. Null is this
    /// computer.
    MachineSettings describing(const Json& description) const {
        return {.bufferedReads = bufferedReads, .described = description};
    }
    /// For a run on `computer`, which rehearses a described machine's cards if it has too few of its own.
    MachineSettings forRunningOn(const Machine& computer) const;

    /// Reads "0=8GiB,cpu=16GiB", or accelerate's max_memory: {0: "8GiB", "cpu": "16GiB"}.
    static std::map<Lane, int64_t> parseBudgets(const std::string& text);
    /// Reads "8GiB,8GiB".
    static std::vector<int64_t> parseSimulatedGpus(const std::string& text);

    Json toJson() const;
    static MachineSettings fromJson(const JsonView& view);
};

/// Lanes in order: GPUs, CPU, disk.
struct Machine {
    std::vector<MachineLane> lanes;
    bool bufferedReads = false;
    /// Empty for this computer.
    std::string describedAs;
    /// Why the computer has a graphics card that is not a lane, and what to do about it; usually empty.
    std::string gpuNotice;

    const MachineLane* find(Lane lane) const;
    /// Typical ones for a lane that it lacks.
    Rates ratesOf(Lane lane) const;
    int gpuCount() const;
    bool isSimulated() const;

    /// Budgets for lanes that are not there are ignored.
    Machine with(const MachineSettings& settings) const;

    /// Both deal in the members "lanes" and "gpu_notice" of an object.
    Json toJson() const;
    static Machine fromJson(const JsonView& view);
};

/// Reads a lane from a GPU number or from text.
Lane readLane(const JsonView& view);
/// Reads an object of sizes by lane.
std::map<Lane, int64_t> readBytesByLane(const JsonView& view);
Json bytesByLaneToJson(const std::map<Lane, int64_t>& bytes);

}  // namespace layerlane
