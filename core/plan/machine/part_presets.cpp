#include "core/plan/machine/part_presets.h"

#include <algorithm>
#include <array>

#include "core/base/resources.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

using PresetsByKind = std::array<std::vector<DescribedDevice>, 4>;

PresetsByKind readPartPresets() {
    const std::string name = "part_presets.json";
    const Json file = parseJson(resource(name), name);
    const JsonView view(file, name);
    return {readPresets(view["ram"]), readPresets(view["cpus"]), readPresets(view["disks"]),
            readPresets(view["computers"])};
}

std::string withoutSpacing(std::string_view name) {
    std::string plain = lowered(name);
    std::erase_if(plain, [](char character) { return character == ' ' || character == '-'; });
    return plain;
}

}  // namespace

std::span<const DescribedDevice> partPresets(PartKind kind) {
    static const PresetsByKind presets = readPartPresets();
    return presets.at(static_cast<size_t>(kind));
}

const DescribedDevice* findPart(PartKind kind, std::string_view name) {
    // Four digits could be a card's.
    constexpr size_t shortestEnding = 5;
    const std::string wanted = withoutSpacing(name);
    const auto presets = partPresets(kind);
    const auto found = std::ranges::find_if(presets, [&](const DescribedDevice& part) {
        const std::string whole = withoutSpacing(part.name);
        return wanted == withoutSpacing(part.preset) || wanted.ends_with(whole) ||
               (wanted.size() >= shortestEnding && whole.ends_with(wanted));
    });
    return found == presets.end() ? nullptr : &*found;
}

void fitPart(MachineDescription& machine, PartKind kind, const DescribedDevice& part) {
    if (kind == PartKind::Disk) {
        machine.diskGigabytesPerSecond = part.gigabytesPerSecond;
        return;
    }
    DescribedDevice& cpu = machine.cpu ? *machine.cpu : machine.cpu.emplace();
    if (kind == PartKind::Cpu) {
        cpu.name = part.name;
        cpu.teraflops = part.teraflops;
        return;
    }
    cpu.gigabytesPerSecond = part.gigabytesPerSecond;
    if (kind == PartKind::Ram) return;
    cpu.memory = part.memory;
    machine.gpus = {part};
    machine.gpus.front().preset.clear();
}

}  // namespace layerlane
