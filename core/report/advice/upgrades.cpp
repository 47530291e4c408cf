#include "core/report/advice/upgrades.h"

#include <algorithm>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/machine/gpu_presets.h"
#include "core/plan/machine/part_presets.h"

namespace layerlane {
namespace {

constexpr double leastGainOfUpgrade = 1.1;

struct ChangedMachine {
    std::string what;
    Machine machine;

    MachineLane& lane(Lane wanted) { return *std::ranges::find(machine.lanes, wanted, &MachineLane::lane); }
};

/// Enough to hold all that is on the disk, in sticks of a usual size.
ChangedMachine withMoreRam(const Machine& machine, const Fit& fit) {
    int64_t missing = -fit.lanes().at(Lane::cpu()).spare();
    for (const auto& [lane, use] : fit.lanes()) missing += lane.isDisk() ? use.weights : 0;
    const int64_t stick = missing < 3 * gibibyte ? gibibyte : 8 * gibibyte;
    // A plan gets nine tenths of it.
    const int64_t added = (std::max<int64_t>(missing, 0) / 8 * 9 / stick + 1) * stick;
    ChangedMachine changed{concat(added / gibibyte, " GiB more RAM"), machine};
    changed.lane(Lane::cpu()).budget += added / 10 * 9;
    return changed;
}

/// The first preset that is at least half as fast again as what the lane has.
std::optional<ChangedMachine> withFaster(PartKind kind, const Machine& machine, Lane lane) {
    const Rates now = machine.ratesOf(lane);
    for (const DescribedDevice& part : partPresets(kind)) {
        const double rate = lane.isDisk() ? part.gigabytesPerSecond * 1e9 : part.rates(now).bytesPerSecond;
        if (rate < 1.5 * now.bytesPerSecond) continue;
        ChangedMachine changed{concat(lane.isDisk() ? "A faster disk (" : "Faster RAM (", part.name, ")"),
                               machine};
        changed.lane(lane).rates.bytesPerSecond = rate;
        return changed;
    }
    return std::nullopt;
}

ChangedMachine withAnotherCard(const Machine& machine) {
    const int count = machine.gpuCount();
    const DescribedDevice& usual = gpuPresetNamed("rtx-3090");
    ChangedMachine changed{count == 0   ? concat("A graphics card (", usual.name, ")")
                           : count == 1 ? "A second card like the first"
                                        : "One more card like the first",
                           machine};
    MachineLane card =
        count > 0 ? machine.lanes.front()
                  : MachineLane::describedGpu(0, usual.name, usual.memory, usual.rates(Rates::typicalGpu()));
    card.lane = Lane::gpu(count == 0 ? 0 : machine.lanes[count - 1].lane.gpuIndex() + 1);
    changed.machine.lanes.insert(changed.machine.lanes.begin() + count, std::move(card));
    return changed;
}

std::vector<ChangedMachine> changesWorthTrying(const Machine& machine, const Fit& fit, Residence residence) {
    std::vector<ChangedMachine> changes;
    if (residence == Residence::Gpus) return changes;
    if (residence >= Residence::Disk) changes.push_back(withMoreRam(machine, fit));
    const bool readsDisk = residence == Residence::Disk;
    if (auto faster = withFaster(readsDisk ? PartKind::Disk : PartKind::Ram, machine,
                                 readsDisk ? Lane::disk() : Lane::cpu()))
        changes.push_back(std::move(*faster));
    if (machine.gpuCount() < Lane::mostGpus && !machine.lanes.front().sharesCpuMemory)
        changes.push_back(withAnotherCard(machine));
    return changes;
}

}  // namespace

std::string Upgrade::describe() const {
    return concat(what, ": ", speed.describe(), " (", gain, ")");
}

std::vector<Upgrade> findUpgrades(const AdviceRow& row, const AdviceCell& cell, const Machine& machine,
                                  Workload workload) {
    workload.context = cell.context;
    const Fit fit(Layout(row.outline, cell.plan), machine, workload.plannedShape());
    std::vector<Upgrade> upgrades;
    for (const ChangedMachine& changed : changesWorthTrying(machine, fit, cell.residence)) {
        const std::optional<Speed> speed = AdviceCell::of(row, changed.machine, workload, cell.context).speed;
        if (!speed) continue;
        if (!cell.speed) {
            upgrades.push_back({changed.what, *speed, "it would fit"});
        } else if (speed->secondsPerToken * leastGainOfUpgrade < cell.speed->secondsPerToken) {
            upgrades.push_back({changed.what, *speed,
                                describeSpeedChange(cell.speed->secondsPerToken, speed->secondsPerToken)});
        }
    }
    std::ranges::sort(upgrades, {}, [](const Upgrade& upgrade) { return upgrade.speed.secondsPerToken; });
    return upgrades;
}

}  // namespace layerlane
