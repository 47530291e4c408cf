#include "core/plan/machine.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

/// What a CUDA context takes from a card before any tensor does. A tiny simulated card gives up an eighth.
constexpr int64_t cudaContextBytes = 512 * mebibyte;
/// cuBLAS takes its workspaces from the tensor allocator.
constexpr int64_t cudaWorkspaceBytes = 64 * mebibyte;
/// Attention works through blocks of scores.
constexpr int64_t cpuWorkspaceBytesPerThread = mebibyte;
constexpr int64_t cpuReserveBytes = 32 * mebibyte;

/// Leaves a tenth for other programs and for fragmentation.
int64_t defaultBudget(int64_t free) {
    return free / 10 * 9;
}

int64_t readSize(const JsonView& view) {
    if (!view.json().is_string()) return view.integer();
    try {
        return parseSize(view.text());
    } catch (const InputError&) {
        view.expect("a size such as \"8GiB\"");
    }
}

}  // namespace

MachineLane MachineLane::simulatedGpu(int index, int64_t capacity) {
    return {Lane::gpu(index),
            "simulated, " + formatBytes(capacity),
            capacity,
            capacity - std::min(cudaContextBytes, capacity / 8),
            0,
            0,
            true};
}

MachineLane MachineLane::gpu(int index, const std::string& name, int64_t capacity, int64_t free) {
    return {Lane::gpu(index),
            concat(name, ", ", formatBytes(free), " free"),
            capacity,
            defaultBudget(free),
            0,
            cudaWorkspaceBytes,
            false};
}

MachineLane MachineLane::cpu(int64_t capacity, int64_t available, int threads) {
    return {Lane::cpu(),
            concat(threads, threads == 1 ? " thread, " : " threads, ", formatBytes(available), " free"),
            capacity,
            defaultBudget(available),
            cpuReserveBytes,
            threads * cpuWorkspaceBytesPerThread,
            false};
}

MachineLane MachineLane::disk() {
    return {Lane::disk(), "reads the checkpoint in place", 0, 0, 0, 0, false};
}

std::map<Lane, int64_t> MachineSettings::parseBudgets(const std::string& text) {
    std::map<Lane, int64_t> budgets;
    for (const std::string& item : split(text, ',')) {
        const std::vector<std::string> sides = split(item, '=');
        const auto lane = Lane::parse(sides.front());
        if (sides.size() != 2 || !lane) {
            throw InputError(
                concat(inQuotes(item), " is not a budget. Write budgets like 0=8GiB,cpu=16GiB."));
        }
        if (!budgets.emplace(*lane, parseSize(sides.back())).second) {
            throw InputError(concat(lane->label(), " has two budgets in ", inQuotes(text), ". Keep one."));
        }
    }
    return budgets;
}

std::vector<int64_t> MachineSettings::parseSimulatedGpus(const std::string& text) {
    std::vector<int64_t> capacities;
    for (const std::string& item : split(text, ',')) capacities.push_back(parseSize(item));
    if (capacities.size() > Lane::mostGpus) {
        throw InputError(concat("At most ", Lane::mostGpus, " GPUs can be simulated. Name fewer."));
    }
    return capacities;
}

Json MachineSettings::toJson() const {
    return {{"budgets", bytesByLaneToJson(budgets)},
            {"simulated_gpus", simulatedGpus},
            {"buffered_reads", bufferedReads}};
}

MachineSettings MachineSettings::fromJson(const JsonView& view) {
    MachineSettings settings{readBytesByLane(view["budgets"]), {}, view["buffered_reads"].flagOr(false)};
    const JsonView gpus = view["simulated_gpus"];
    for (const JsonView& capacity : gpus.elements()) settings.simulatedGpus.push_back(readSize(capacity));
    if (settings.simulatedGpus.size() > Lane::mostGpus)
        gpus.expect(concat("at most ", Lane::mostGpus, " sizes"));
    return settings;
}

const MachineLane* Machine::find(Lane lane) const {
    const auto found = std::ranges::find(lanes, lane, &MachineLane::lane);
    return found == lanes.end() ? nullptr : &*found;
}

int Machine::gpuCount() const {
    return static_cast<int>(std::ranges::count_if(lanes, &Lane::isGpu, &MachineLane::lane));
}

bool Machine::isSimulated() const {
    return std::ranges::any_of(lanes, &MachineLane::simulated);
}

Machine Machine::with(const MachineSettings& settings) const {
    Machine machine;
    for (const int64_t capacity : settings.simulatedGpus) {
        machine.lanes.push_back(MachineLane::simulatedGpu(machine.gpuCount(), capacity));
    }
    for (const MachineLane& lane : lanes) {
        if (settings.simulatedGpus.empty() || !lane.lane.isGpu()) machine.lanes.push_back(lane);
    }
    for (MachineLane& lane : machine.lanes) {
        const auto budget = settings.budgets.find(lane.lane);
        if (budget == settings.budgets.end() || lane.lane.isDisk()) continue;
        lane.budget = lane.simulated ? std::min(lane.budget, budget->second) : budget->second;
    }
    return machine;
}

Json Machine::toJson() const {
    Json list = Json::array();
    for (const MachineLane& lane : lanes) {
        list.push_back({{"lane", lane.lane.key()},
                        {"name", lane.name},
                        {"capacity", lane.capacity},
                        {"budget", lane.budget},
                        {"reserve", lane.reserve},
                        {"workspace", lane.workspace},
                        {"simulated", lane.simulated}});
    }
    return list;
}

Machine Machine::fromJson(const JsonView& view) {
    Machine machine;
    for (const JsonView& lane : view.elements()) {
        machine.lanes.push_back({readLane(lane["lane"]), lane["name"].text(), lane["capacity"].integer(),
                                 lane["budget"].integer(), lane["reserve"].integer(),
                                 lane["workspace"].integer(), lane["simulated"].flag()});
    }
    return machine;
}

Lane readLane(const JsonView& view) {
    if (view.json().is_number()) return Lane::gpu(static_cast<int>(view.integer(0, Lane::mostGpus - 1)));
    const auto lane = view.json().is_string() ? Lane::parse(view.text()) : std::nullopt;
    if (!lane) view.expect(R"(a GPU number, "cpu" or "disk")");
    return *lane;
}

std::map<Lane, int64_t> readBytesByLane(const JsonView& view) {
    std::map<Lane, int64_t> bytes;
    for (const JsonView& entry : view.members()) {
        const auto lane = Lane::parse(entry.key());
        if (!lane) entry.fail(R"(is not a lane. Use a GPU number or "cpu".)");
        bytes[*lane] = readSize(entry);
    }
    return bytes;
}

Json bytesByLaneToJson(const std::map<Lane, int64_t>& bytes) {
    Json json = Json::object();
    for (const auto& [lane, amount] : bytes) json[lane.key()] = amount;
    return json;
}

}  // namespace layerlane
