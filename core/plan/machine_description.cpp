#include "core/plan/machine_description.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/plan/lane.h"
#include "core/platform/file.h"

namespace layerlane {
namespace {

// The share of each peak that real work reaches.
constexpr double reachedBandwidth = 0.8;
constexpr double reachedArithmetic = 0.65;
constexpr double reachedLink = 0.75;

struct DeviceFigure {
    const char* key;
    double DescribedDevice::* value;
};

constexpr auto deviceFigures =
    std::to_array<DeviceFigure>({{"memory_gb_per_s", &DescribedDevice::gigabytesPerSecond},
                                 {"fp32_tflops", &DescribedDevice::teraflops},
                                 {"fp16_tflops", &DescribedDevice::halfTeraflops},
                                 {"link_gb_per_s", &DescribedDevice::linkGigabytesPerSecond}});

std::string presetNames() {
    std::vector<std::string> names;
    for (const DescribedDevice& preset : gpuPresets()) names.push_back(preset.preset);
    return join(names, ", ");
}

const DescribedDevice* findPreset(std::string_view name) {
    const auto found = std::ranges::find(gpuPresets(), lowered(trimmed(name)), &DescribedDevice::preset);
    return found == gpuPresets().end() ? nullptr : &*found;
}

DescribedDevice readPreset(const JsonView& name) {
    const DescribedDevice* preset = findPreset(name.text());
    if (preset == nullptr) name.expect("one of " + presetNames());
    return *preset;
}

DescribedDevice readDevice(const JsonView& view) {
    const DescribedDevice base = view["preset"] ? readPreset(view["preset"]) : DescribedDevice();
    DescribedDevice device = base;
    device.name = view["name"].textOr(base.name);
    if (view["memory"] || !view["preset"]) device.memory = readSize(view["memory"]);
    for (const auto& [key, value] : deviceFigures) {
        if (view[key]) device.*value = readRate(view[key]);
    }
    if (device != base) device.preset.clear();
    return device;
}

Json deviceToJson(const DescribedDevice& device) {
    if (!device.preset.empty()) return device.preset;
    Json json = {{"name", device.name}, {"memory", device.memory}};
    for (const auto& [key, value] : deviceFigures) {
        if (device.*value > 0) json[key] = device.*value;
    }
    return json;
}

/// A misspelt key would quietly leave a typical figure in force.
void warnOfUnknownKeys(const JsonView& object, const std::vector<std::string>& known,
                       const std::string& file) {
    if (!object.json().is_object()) return;
    for (const JsonView& member : object.members()) {
        if (std::ranges::count(known, member.key()) > 0) continue;
        warn(concat(file, ": ", inQuotes(member.key()), " is ignored. Did you mean ",
                    inQuotes(nearestName(member.key(), known)), "?"));
    }
}

}  // namespace

std::span<const DescribedDevice> gpuPresets() {
    // The 16-bit rate is the tensor cores', dense and summing in float32. The link is PCIe's, in one
    // direction.
    static const std::vector<DescribedDevice> presets = {
        {"rtx-3060", "RTX 3060", 12 * gibibyte, 360, 12.7, 25.5, 31.5},
        {"rtx-3080", "RTX 3080", 10 * gibibyte, 760, 29.8, 59.5, 31.5},
        {"rtx-3090", "RTX 3090", 24 * gibibyte, 936, 35.6, 71, 31.5},
        {"rtx-4060", "RTX 4060", 8 * gibibyte, 272, 15.1, 30.2, 15.8},
        {"rtx-4060-ti", "RTX 4060 Ti", 16 * gibibyte, 288, 22.1, 44.1, 15.8},
        {"rtx-4070", "RTX 4070", 12 * gibibyte, 504, 29.1, 58.3, 31.5},
        {"rtx-4080", "RTX 4080", 16 * gibibyte, 717, 48.7, 97.5, 31.5},
        {"rtx-4090", "RTX 4090", 24 * gibibyte, 1008, 82.6, 165.2, 31.5},
        {"rtx-5090", "RTX 5090", 32 * gibibyte, 1792, 104.8, 209.5, 63},
        {"t4", "T4", 15 * gibibyte, 320, 8.1, 65, 15.8},
        {"l4", "L4", 22 * gibibyte, 300, 30.3, 121, 31.5},
        {"a100-40", "A100 40 GB", 40 * gibibyte, 1555, 19.5, 312, 31.5},
        {"a100-80", "A100 80 GB", 80 * gibibyte, 2039, 19.5, 312, 31.5},
        {"h100", "H100 SXM", 79 * gibibyte, 3350, 67, 989, 63},
    };
    return presets;
}

Rates DescribedDevice::rates(const Rates& typical) const {
    Rates rates = typical;
    if (gigabytesPerSecond > 0) rates.promptScale = rates.tokenScale = 1;
    if (gigabytesPerSecond > 0) rates.bytesPerSecond = gigabytesPerSecond * 1e9 * reachedBandwidth;
    if (teraflops > 0)
        rates.operationsPerSecond = rates.halfOperationsPerSecond = teraflops * 1e12 * reachedArithmetic;
    if (halfTeraflops > 0) rates.halfOperationsPerSecond = halfTeraflops * 1e12 * reachedArithmetic;
    if (linkGigabytesPerSecond > 0) rates.copyBytesPerSecond = linkGigabytesPerSecond * 1e9 * reachedLink;
    if (gigabytesPerSecond > 0)
        rates.source = preset.empty() ? Rates::Source::Described : Rates::Source::Datasheet;
    return rates;
}

Json MachineDescription::toJson() const {
    Json json = {{"name", name}, {"gpus", Json::array()}};
    for (const DescribedDevice& gpu : gpus) json["gpus"].push_back(deviceToJson(gpu));
    if (cpu) json["cpu"] = deviceToJson(*cpu);
    if (diskGigabytesPerSecond) json["disk"] = {{"read_gb_per_s", *diskGigabytesPerSecond}};
    return json;
}

MachineDescription MachineDescription::fromJson(const JsonView& view) {
    if (!view.json().is_object() || !(view["gpus"] || view["cpu"] || view["disk"]))
        view.fail(R"(describes no machine. Give it "gpus", "cpu" or "disk", as in {"gpus": ["rtx-4090"]}.)");
    MachineDescription machine{view["name"].textOr("described machine")};
    for (const JsonView& gpu : view["gpus"].elements())
        machine.gpus.push_back(gpu.json().is_string() ? readPreset(gpu) : readDevice(gpu));
    if (machine.gpus.size() > Lane::mostGpus)
        view["gpus"].expect(concat("at most ", Lane::mostGpus, " cards"));
    if (view["cpu"]) machine.cpu = readDevice(view["cpu"]);
    if (view["disk"]) machine.diskGigabytesPerSecond = readRate(view["disk"]["read_gb_per_s"]);
    return machine;
}

Json MachineDescription::fromArgument(const std::string& text) {
    const std::vector<std::string> names = split(text, ',');
    std::error_code absent;
    if (!std::filesystem::exists(pathFromUtf8(text), absent)) {
        if (!std::ranges::all_of(names, &findPreset)) {
            throw InputError(concat(inQuotes(text),
                                    " is neither a machine's file nor a list of presets. The presets are ",
                                    presetNames(), "."));
        }
        Json json = {{"name", text}, {"gpus", names}};
        fromJson(JsonView(json, text));
        return json;
    }
    Json json = readJsonFile(pathFromUtf8(text));
    const JsonView view(json, text);
    fromJson(view);
    std::vector<std::string> deviceKeys{"preset", "name", "memory"};
    for (const DeviceFigure& figure : deviceFigures) deviceKeys.emplace_back(figure.key);
    warnOfUnknownKeys(view, {"name", "gpus", "cpu", "disk"}, text);
    warnOfUnknownKeys(view["cpu"], deviceKeys, text);
    for (const JsonView& gpu : view["gpus"].elements()) warnOfUnknownKeys(gpu, deviceKeys, text);
    return json;
}

int64_t readSize(const JsonView& view) {
    if (!view.json().is_string()) return view.integer();
    try {
        return parseSize(view.text());
    } catch (const InputError&) {
        view.expect("a size such as \"8GiB\"");
    }
}

}  // namespace layerlane
