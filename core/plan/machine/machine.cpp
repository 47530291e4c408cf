#include "core/plan/machine/machine.h"

#include <algorithm>
#include <array>

#include "core/base/enum_names.h"
#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/machine/machine_description.h"

namespace layerlane {
namespace {

constexpr int64_t cudaContextBytes = 512 * mebibyte;
/// cuBLAS takes its workspaces from the tensor allocator.
constexpr int64_t cudaWorkspaceBytes = 64 * mebibyte;
/// LibTorch's attention works through blocks of scores, and its products through blocks of weights.
constexpr int64_t cpuWorkspaceBytesPerThread = mebibyte;
/// A run of SmolLM2 takes 48 MiB that no allocator sees: 18 of code, 17 for its tokenizer, and the rest in
/// the heap.
constexpr int64_t cpuReserveBytes = 64 * mebibyte;

constexpr std::array<std::string_view, 3> allocatorKindNames{"exact", "segments", "pages"};

/// Leaves a tenth for other programs and for fragmentation.
int64_t defaultBudget(int64_t free) {
    return free / 10 * 9;
}

MachineDescription descriptionIn(const MachineSettings& settings) {
    return MachineDescription::fromJson(JsonView(settings.described, "The machine"));
}

Machine describedMachine(const MachineDescription& description, const Machine& computer) {
    Machine machine{.describedAs = description.name.empty() ? "described machine" : description.name};
    for (const DescribedDevice& gpu : description.gpus) {
        machine.lanes.push_back(MachineLane::describedGpu(machine.gpuCount(), gpu.name, gpu.memory,
                                                          gpu.rates(Rates::typicalGpu())));
        machine.lanes.back().sharesCpuMemory = gpu.sharesCpuMemory;
    }
    for (MachineLane lane : computer.lanes) {
        if (lane.lane.isCpu() && description.cpu) {
            lane.name = concat("described, ", formatBytes(description.cpu->memory));
            lane.capacity = description.cpu->memory;
            lane.budget = defaultBudget(lane.capacity);
            lane.rates = description.cpu->rates(lane.rates);
        }
        if (lane.lane.isDisk() && description.diskGigabytesPerSecond) {
            lane.rates.bytesPerSecond = *description.diskGigabytesPerSecond * 1e9;
            lane.rates.source = Rates::Source::Described;
        }
        if (!lane.lane.isGpu()) machine.lanes.push_back(lane);
    }
    for (const DescribedHosts& group : description.others) {
        // What they leave out is as in the first computer.
        const Machine like = describedMachine(group.computer, machine.of({}));
        for (const Host host : group.hosts()) machine.add(host, like, group.link());
    }
    return machine;
}

Machine withOnlyAddedHosts(Machine machine, const MachineSettings& settings) {
    const auto isLeftOut = [&](Host host) { return !host.isHere() && settings.find(host) == nullptr; };
    std::erase_if(machine.lanes, [&](const MachineLane& lane) { return isLeftOut(lane.lane.host()); });
    std::erase_if(machine.links, [&](const auto& link) { return isLeftOut(link.first); });
    return machine;
}

void simulateGpusOf(Machine& machine, const std::vector<int64_t>& capacities) {
    machine.gpuNotice.clear();
    std::vector<MachineLane> lanes;
    for (const MachineLane& lane : machine.lanes) {
        for (int index = 0; lane.lane.isCpu() && index < std::ssize(capacities); ++index)
            lanes.emplace_back(MachineLane::simulatedGpu(index, capacities[index])).lane =
                Lane::gpu(index).on(lane.lane.host());
        if (!lane.lane.isGpu()) lanes.push_back(lane);
    }
    machine.lanes = std::move(lanes);
}

std::vector<AddedHost> readAddedHosts(const JsonView& view, MachineSettings::For reader) {
    std::vector<AddedHost> hosts;
    for (const JsonView& entry : view.elements()) {
        if (hosts.size() == Host::mostOthers) view.expect(concat("at most ", Host::mostOthers, " computers"));
        AddedHost added{readHost(entry["name"]), entry["model"].textOr("")};
        if (std::ranges::count(hosts, added.host, &AddedHost::host) > 0)
            entry["name"].expect("a name that no other computer has");
        if (reader == MachineSettings::For::Engine && entry["program"])
            added.access = {entry["program"].text(), entry["direct"].flagOr(false)};
        hosts.push_back(std::move(added));
    }
    return hosts;
}

}  // namespace

int64_t MachineLane::contextOn(int64_t capacity) {
    // Only a rehearsal in miniature has a card so small that the eighth is less.
    return std::min(cudaContextBytes, capacity / 8);
}

MachineLane MachineLane::simulatedGpu(int index, int64_t capacity) {
    return {.lane = Lane::gpu(index),
            .name = "simulated, " + formatBytes(capacity),
            .capacity = capacity,
            .budget = capacity - contextOn(capacity),
            .simulated = true,
            .rates = Rates::typicalGpu(),
            .context = contextOn(capacity)};
}

MachineLane MachineLane::describedGpu(int index, const std::string& name, int64_t capacity,
                                      const Rates& rates) {
    MachineLane card = gpu(index, name, capacity, capacity - contextOn(capacity));
    card.name =
        concat(name, name.empty() ? "" : ", ", formatBytes(capacity), ", ", rates.sourceName(), " figures");
    card.rates = rates;
    card.context = contextOn(capacity);
    return card;
}

MachineLane MachineLane::gpu(int index, const std::string& name, int64_t capacity, int64_t free) {
    // A card under 1 GiB is a rehearsal in miniature, which whole workspaces and segments would swamp.
    return {.lane = Lane::gpu(index),
            .name = concat(name, ", ", formatBytes(free), " free"),
            .capacity = capacity,
            .budget = defaultBudget(free),
            .workspace = std::min(cudaWorkspaceBytes, capacity / 16),
            .rates = Rates::typicalGpu(),
            .hardware = name,
            .allocator = capacity >= gibibyte ? AllocatorKind::Segments : AllocatorKind::Exact};
}

MachineLane MachineLane::cpu(int64_t capacity, int64_t available, int threads) {
    return {
        .lane = Lane::cpu(),
        .name = concat(threads, threads == 1 ? " thread, " : " threads, ", formatBytes(available), " free"),
        .capacity = capacity,
        .budget = defaultBudget(available),
        .reserve = cpuReserveBytes,
        .workspace = threads * cpuWorkspaceBytesPerThread,
        .rates = Rates::typicalCpu()};
}

MachineLane MachineLane::disk() {
    return {.lane = Lane::disk(), .name = "reads the checkpoint in place", .rates = Rates::typicalDisk()};
}

MachineSettings MachineSettings::forRunningOn(const Machine& computer) const {
    MachineSettings settings = *this;
    settings.described = nullptr;
    if (described.is_null() || !simulatedGpus.empty()) return settings;
    const std::vector<DescribedDevice> cards = descriptionIn(*this).gpus;
    if (std::ssize(cards) <= computer.gpuCount()) return settings;
    for (const DescribedDevice& card : cards) settings.simulatedGpus.push_back(card.memory);
    return settings;
}

void MachineSettings::add(AddedHost added) {
    const auto known = std::ranges::find(hosts, added.host, &AddedHost::host);
    if (known == hosts.end() && hosts.size() == Host::mostOthers)
        throw InputError(concat("At most ", Host::mostOthers, " computers can be added."));
    if (known == hosts.end()) return hosts.push_back(std::move(added));
    if (added.modelPath.empty()) added.modelPath = known->modelPath;
    *known = std::move(added);
}

const AddedHost* MachineSettings::find(Host host) const {
    const auto found = std::ranges::find(hosts, host, &AddedHost::host);
    return found == hosts.end() ? nullptr : &*found;
}

MachineSettings MachineSettings::of(Host host) const {
    MachineSettings own{.simulatedGpus = simulatedGpus, .bufferedReads = bufferedReads};
    for (const auto& [lane, bytes] : budgets) {
        if (lane.host() == host) own.budgets[lane.on({})] = bytes;
    }
    return own;
}

Json MachineSettings::toJson(For reader) const {
    Json json = {{"budgets", bytesByLaneToJson(budgets)},
                 {"simulated_gpus", simulatedGpus},
                 {"buffered_reads", bufferedReads}};
    if (!described.is_null()) json["described"] = described;
    for (const AddedHost& added : hosts) {
        Json& entry = json["hosts"].emplace_back(Json{{"name", added.host.name()}});
        if (!added.modelPath.empty()) entry["model"] = added.modelPath;
        if (reader == For::Engine && added.access)
            entry.update({{"program", added.access->program}, {"direct", added.access->isDirect}});
    }
    return json;
}

MachineSettings MachineSettings::fromJson(const JsonView& view, For reader) {
    MachineSettings settings{readBytesByLane(view["budgets"]),
                             {},
                             view["buffered_reads"].flagOr(false),
                             view["described"].json(),
                             readAddedHosts(view["hosts"], reader)};
    if (view["described"]) MachineDescription::fromJson(view["described"]);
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

int Machine::gpuCount(Host host) const {
    return static_cast<int>(std::ranges::count_if(
        lanes, [host](Lane lane) { return lane.isGpu() && lane.host() == host; }, &MachineLane::lane));
}

Machine Machine::of(Host host) const {
    Machine computer{.bufferedReads = bufferedReads, .describedAs = describedAs};
    if (host.isHere()) computer.gpuNotice = gpuNotice;
    for (const MachineLane& lane : lanes) {
        if (lane.lane.host() == host) computer.lanes.emplace_back(lane).lane = lane.lane.on({});
    }
    return computer;
}

void Machine::add(Host host, const Machine& computer, const LinkRates& link) {
    std::erase_if(lanes, [host](const MachineLane& lane) { return lane.lane.host() == host; });
    for (const MachineLane& lane : computer.lanes) lanes.emplace_back(lane).lane = lane.lane.on(host);
    std::ranges::sort(lanes, {}, &MachineLane::lane);
    links[host] = link;
}

bool Machine::isSimulated() const {
    return std::ranges::any_of(lanes, &MachineLane::simulated);
}

Rates Machine::ratesOf(Lane lane) const {
    if (const MachineLane* found = find(lane)) return found->rates;
    return lane.isGpu() ? Rates::typicalGpu() : lane.isCpu() ? Rates::typicalCpu() : Rates::typicalDisk();
}

Machine Machine::with(const MachineSettings& settings) const {
    Machine machine = settings.described.is_null() ? withOnlyAddedHosts(*this, settings)
                                                   : describedMachine(descriptionIn(settings), of({}));
    machine.bufferedReads = settings.bufferedReads;
    if (!settings.simulatedGpus.empty()) simulateGpusOf(machine, settings.simulatedGpus);
    for (MachineLane& lane : machine.lanes) {
        const auto budget = settings.budgets.find(lane.lane);
        if (budget == settings.budgets.end() || lane.lane.isDisk()) continue;
        const bool isImagined = lane.simulated || lane.context > 0;
        lane.budget = isImagined ? std::min(lane.capacity - lane.context, budget->second) : budget->second;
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
                        {"simulated", lane.simulated},
                        {"rates", lane.rates.toJson()},
                        {"hardware", lane.hardware},
                        {"allocator", allocatorKindNames.at(static_cast<size_t>(lane.allocator))}});
    }
    Json json = {{"lanes", list}, {"gpu_notice", gpuNotice}};
    for (const auto& [host, link] : links) json["links"][host.name()] = link.toJson();
    return json;
}

Machine Machine::fromJson(const JsonView& view) {
    Machine machine{.gpuNotice = view["gpu_notice"].textOr("")};
    for (const JsonView& lane : view["lanes"].elements()) {
        const auto allocator =
            enumNamed<AllocatorKind>(allocatorKindNames, lane["allocator"].textOr("exact"));
        if (!allocator) lane["allocator"].expect("exact, segments or pages");
        machine.lanes.push_back({readLane(lane["lane"]), lane["name"].text(), lane["capacity"].integer(),
                                 lane["budget"].integer(), lane["reserve"].integer(),
                                 lane["workspace"].integer(), lane["simulated"].flag(),
                                 Rates::fromJson(lane["rates"]), 0, lane["hardware"].text(), *allocator});
    }
    for (const JsonView& link : view["links"].members()) {
        const Json name = link.key();
        machine.links[readHost(link.asMember("name", name))] = LinkRates::fromJson(link);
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
