#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/json_view.h"
#include "core/plan/machine/added_host.h"
#include "core/plan/machine/gpu_reservation.h"
#include "core/plan/machine/lane.h"
#include "core/plan/machine/rates.h"

namespace layerlane {

/// One lane of a Machine, with its memory and its speed. Sizes are in bytes.
struct MachineLane {
    Lane lane;
    /// A description for display, such as "8 threads, 20.1 GiB free".
    std::string name;
    /// The lane's total memory. It is 0 for the disk, as is `budget`, since the checkpoint is there already.
    int64_t capacity = 0;
    /// The most that a plan may use.
    int64_t budget = 0;
    /// The part of the budget that is kept for memory outside the tensor allocator, such as code, stacks and
    /// the heap's overhead. Only the CPU has one.
    int64_t reserve = 0;
    /// What numerical libraries such as cuBLAS take from the tensor allocator for their own use.
    int64_t workspace = 0;
    bool simulated = false;
    Rates rates;
    /// What CUDA's context would take of a simulated or described card, which the budget cannot include. It
    /// is 0 for a real card, whose free memory already allows for it.
    int64_t context = 0;

    /// Identifies the hardware, so that rates and results saved earlier are used only on the same.
    std::string hardware;

    AllocatorKind allocator = AllocatorKind::Exact;
    /// Whether a described card's memory is part of the CPU's, so that what it holds counts against both
    /// budgets.
    bool sharesCpuMemory = false;

    /// An estimate of what a CUDA context takes from a card of that size, before any tensor does.
    static int64_t contextOn(int64_t capacity);

    /// A simulated card, whose budget is its capacity less the context.
    static MachineLane simulatedGpu(int index, int64_t capacity);
    /// A card of a described machine. Its default budget is 90% of its capacity less the context.
    static MachineLane describedGpu(int index, const std::string& name, int64_t capacity, const Rates& rates);
    /// A real card, or with cpu() the real CPU. The default budget is 90% of the free memory.
    static MachineLane gpu(int index, const std::string& name, int64_t capacity, int64_t free);
    static MachineLane cpu(int64_t capacity, int64_t available, int threads);
    static MachineLane disk();
};

struct Machine;

/// The user's changes to the detected machine, which a project saves. Machine::with() applies them.
struct MachineSettings {
    /// The budgets that the user has set, in bytes. Other lanes keep their default.
    std::map<Lane, int64_t> budgets;
    /// The capacity of each simulated GPU, in bytes. If there are any, they replace the real GPUs of
    /// every computer.
    std::vector<int64_t> simulatedGpus;
    /// Whether the disk lane reads through the page cache rather than past it.
    bool bufferedReads = false;
    /// The JSON of a MachineDescription to plan for instead of this computer, as the user wrote it; or null.
    Json described;
    /// The other computers that the user has added. A described machine has its own instead.
    std::vector<AddedHost> hosts;

    bool operator==(const MachineSettings&) const = default;

    /// Settings for planning on the machine in `description`, or on this computer if that is null. The
    /// budgets and simulated GPUs are dropped, since they belonged to the previous machine.
    MachineSettings describing(const Json& description) const {
        return {.bufferedReads = bufferedReads, .described = description, .hosts = hosts};
    }
    /// The settings for a real run on `computer`. The description is dropped, and if it has more cards than
    /// `computer`, they become simulated GPUs.
    MachineSettings forRunningOn(const Machine& computer) const;

    /// In place of the entry that it has, if any, whose path it keeps unless it has one. Throws InputError if
    /// there would be too many.
    void add(AddedHost added);
    /// Null if that computer has not been added.
    const AddedHost* find(Host host) const;
    /// The settings of one computer, as if there were no other.
    MachineSettings of(Host host) const;

    /// Reads "0=8GiB,cpu=16GiB", or accelerate's max_memory, such as {0: "8GiB", "cpu": "16GiB"}. Throws
    /// InputError.
    static std::map<Lane, int64_t> parseBudgets(const std::string& text);
    /// Reads a list of sizes, such as "8GiB,8GiB". Throws InputError.
    static std::vector<int64_t> parseSimulatedGpus(const std::string& text);

    /// Only a request to the engine says how the hosts are reached.
    enum class For : uint8_t { Project, Engine };
    Json toJson(For reader = For::Project) const;
    static MachineSettings fromJson(const JsonView& view, For reader = For::Project);
};

/// A real or described computer and any others beside it, as the planner sees them.
struct Machine {
    /// In order: this computer's GPUs by number, its CPU and its disk, and then those of each other one.
    std::vector<MachineLane> lanes;
    bool bufferedReads = false;
    /// The name of the described machine; empty if this is the real computer.
    std::string describedAs;
    /// If the computer has a graphics card that cannot be a lane, this says why and what to do. It is usually
    /// empty.
    std::string gpuNotice;
    /// The link to each other computer.
    std::map<Host, LinkRates> links;

    /// Null if the machine does not have that lane.
    const MachineLane* find(Lane lane) const;
    /// The lane's rates, or typical ones if the machine does not have it.
    Rates ratesOf(Lane lane) const;
    int gpuCount(Host host = {}) const;
    /// Whether its GPUs are simulated.
    bool isSimulated() const;

    /// The link to that computer, or a typical one if the machine does not have it.
    LinkRates linkTo(Host host) const { return links.contains(host) ? links.at(host) : LinkRates(); }

    /// One of its computers alone, with that one's lanes as this computer's.
    Machine of(Host host) const;
    /// Makes the lanes of `computer` those of `host`, in place of any that it had.
    void add(Host host, const Machine& computer, const LinkRates& link);

    /// A copy with `settings` applied, and without the computers that they do not name. Budgets for lanes
    /// that it does not have are ignored.
    Machine with(const MachineSettings& settings) const;

    /// Writes an object with the members "lanes", "gpu_notice" and any "links". fromJson() reads those, and
    /// ignores any others.
    Json toJson() const;
    static Machine fromJson(const JsonView& view);
};

/// Reads a GPU's number, or text that Lane::parse() accepts. Throws InputError for anything else.
Lane readLane(const JsonView& view);
/// Reads an object such as {"0": "8GiB", "cpu": 1073741824}. Throws InputError.
std::map<Lane, int64_t> readBytesByLane(const JsonView& view);
Json bytesByLaneToJson(const std::map<Lane, int64_t>& bytes);

}  // namespace layerlane
