#include "core/plan/machine/machine_description.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/json_file.h"
#include "core/base/resources.h"
#include "core/base/strings.h"
#include "core/base/typed_numbers.h"
#include "core/base/units.h"
#include "core/plan/machine/gpu_presets.h"
#include "core/plan/machine/lane.h"

namespace layerlane {
namespace {

// The share of each peak that real work reaches.
constexpr double reachedBandwidth = 0.8;
constexpr double reachedArithmetic = 0.65;
constexpr double reachedLink = 0.75;
constexpr double reachedNetwork = 0.9;

struct DeviceFigure {
    const char* key;
    double DescribedDevice::* value;
};

constexpr auto deviceFigures =
    std::to_array<DeviceFigure>({{"memory_gb_per_s", &DescribedDevice::gigabytesPerSecond},
                                 {"fp32_tflops", &DescribedDevice::teraflops},
                                 {"fp16_tflops", &DescribedDevice::halfTeraflops},
                                 {"bf16_tflops", &DescribedDevice::bfloat16Teraflops},
                                 {"link_gb_per_s", &DescribedDevice::linkGigabytesPerSecond},
                                 {"llama_cpp_gb_per_s", &DescribedDevice::llamaCppGigabytesPerSecond}});

constexpr const char* sharingKey = "shares_cpu_memory";

DescribedDevice readPreset(const JsonView& name) {
    const std::string text = name.text();
    try {
        return gpuPresetNamed(text);
    } catch (const InputError& error) {
        name.fail(concat("names no one card: ", error.what()));
    }
}

DescribedDevice readDevice(const JsonView& view, bool needsMemory = true) {
    const DescribedDevice base = view["preset"] ? readPreset(view["preset"]) : DescribedDevice();
    DescribedDevice device = base;
    device.name = view["name"].textOr(base.name);
    if (view["memory"] || (needsMemory && !view["preset"])) device.memory = readSize(view["memory"]);
    for (const auto& [key, value] : deviceFigures) {
        if (view[key]) device.*value = readRate(view[key]);
    }
    device.sharesCpuMemory = view[sharingKey].flagOr(false);
    // What was published for a preset does not hold for other memory.
    if (view["memory_gb_per_s"] && !view["llama_cpp_gb_per_s"] &&
        device.gigabytesPerSecond != base.gigabytesPerSecond)
        device.llamaCppGigabytesPerSecond = 0;
    if (device != base) device.preset.clear();
    return device;
}

Json deviceToJson(const DescribedDevice& device) {
    if (!device.preset.empty()) return device.preset;
    Json json = {{"name", device.name}, {"memory", device.memory}};
    if (device.memory < mebibyte) json["memory"] = concat(device.memory, "B");
    if (device.sharesCpuMemory) json[sharingKey] = true;
    for (const auto& [key, value] : deviceFigures) {
        if (device.*value > 0) json[key] = device.*value;
    }
    return json;
}

/// A misspelt key would leave a typical figure in force. One that starts with "_" is a comment.
void refuseUnknownKeys(const JsonView& object, const std::vector<std::string>& known) {
    if (!object.json().is_object()) return;
    for (const JsonView& member : object.members()) {
        if (member.key().starts_with('_') || std::ranges::count(known, member.key()) > 0) continue;
        member.fail(concat("is not a key of a machine. Did you mean ",
                           inQuotes(nearestName(member.key(), known)), "? The keys here are ",
                           join(known, ", "), "."));
    }
}

void checkWrittenDevice(const JsonView& device, std::vector<std::string> keys) {
    if (!device.json().is_object()) return;
    for (const DeviceFigure& figure : deviceFigures) keys.emplace_back(figure.key);
    refuseUnknownKeys(device, keys);
    const Json& memory = device["memory"].json();
    if (!memory.is_string() && !memory.is_number()) return;
    try {
        parseMemory(memory.is_string() ? memory.get<std::string>() : dumpJson(memory));
    } catch (const InputError& error) {
        device["memory"].fail(concat("cannot be read: ", error.what()));
    }
}

void checkWrittenComputer(const JsonView& view, std::vector<std::string> keys) {
    if (!view.json().is_object()) return;
    keys.insert(keys.begin(), {"name", "gpus", "cpu", "disk"});
    refuseUnknownKeys(view, keys);
    refuseUnknownKeys(view["disk"], {"name", "read_gb_per_s"});
    checkWrittenDevice(view["cpu"], {"preset", "name", "memory"});
    for (const JsonView& gpu : view["gpus"].elements())
        checkWrittenDevice(gpu, {"preset", "name", "memory", sharingKey});
}

MachineDescription readComputer(const JsonView& view, std::string name) {
    MachineDescription machine{std::move(name)};
    for (const JsonView& gpu : view["gpus"].elements())
        machine.gpus.push_back(gpu.json().is_string() ? readPreset(gpu) : readDevice(gpu));
    if (machine.gpus.size() > Lane::mostGpus)
        view["gpus"].expect(concat("at most ", Lane::mostGpus, " cards"));
    if (view["cpu"]) machine.cpu = readDevice(view["cpu"]);
    if (view["disk"]) machine.diskGigabytesPerSecond = readRate(view["disk"]["read_gb_per_s"]);
    return machine;
}

std::vector<DescribedHosts> readOtherComputers(const JsonView& list) {
    std::vector<DescribedHosts> groups;
    std::set<Host> taken;
    for (const JsonView& view : list.elements()) {
        const JsonView link = view["link"];
        const DescribedHosts& group =
            groups.emplace_back(readComputer(view, readHost(view["name"]).name()),
                                static_cast<int>(view["count"].integerOr(1, 1, Host::mostOthers)),
                                link["gbit_per_s"] ? readRate(link["gbit_per_s"]) : 0,
                                link["delay_ms"] ? readRate(link["delay_ms"]) : 0);
        const size_t expected = taken.size() + static_cast<size_t>(group.count);
        if (expected > Host::mostOthers) list.expect(concat("at most ", Host::mostOthers, " computers"));
        for (const Host host : group.hosts()) taken.insert(host);
        if (taken.size() != expected) view["name"].expect("a short name that no other computer has");
    }
    return groups;
}

std::vector<DescribedDevice> readGpuPresets() {
    const std::string name = "gpu_presets.json";
    const Json file = parseJson(resource(name), name);
    return readPresets(JsonView(file, name)["presets"]);
}

}  // namespace

std::vector<DescribedDevice> readPresets(const JsonView& view) {
    std::vector<DescribedDevice> presets;
    for (const JsonView& part : view.members())
        presets.emplace_back(readDevice(part, false)).preset = part.key();
    return presets;
}

std::span<const DescribedDevice> gpuPresets() {
    static const std::vector<DescribedDevice> presets = readGpuPresets();
    return presets;
}

Rates DescribedDevice::rates(const Rates& typical) const {
    Rates rates = typical;
    if (gigabytesPerSecond > 0) rates.promptScale = rates.tokenScale = 1;
    if (gigabytesPerSecond > 0) rates.bytesPerSecond = gigabytesPerSecond * 1e9 * reachedBandwidth;
    if (teraflops > 0)
        rates.operationsPerSecond = rates.halfOperationsPerSecond = teraflops * 1e12 * reachedArithmetic;
    if (halfTeraflops > 0) rates.halfOperationsPerSecond = halfTeraflops * 1e12 * reachedArithmetic;
    if (bfloat16Teraflops > 0) {
        rates.bfloat16Share = bfloat16Teraflops * 1e12 * reachedArithmetic / rates.halfOperationsPerSecond;
    } else if (teraflops > 0 || halfTeraflops > 0) {
        rates.bfloat16Share = 1;
    }
    rates.llamaCppBytesPerSecond = llamaCppGigabytesPerSecond * 1e9;
    if (linkGigabytesPerSecond > 0) rates.copyBytesPerSecond = linkGigabytesPerSecond * 1e9 * reachedLink;
    if (gigabytesPerSecond > 0)
        rates.source = preset.empty() ? Rates::Source::Described : Rates::Source::Datasheet;
    return rates;
}

std::vector<Host> DescribedHosts::hosts() const {
    std::vector<Host> all;
    for (int number = 1; number <= count; ++number) {
        if (const auto host = Host::named(count == 1 ? computer.name : concat(computer.name, number)))
            all.push_back(*host);
    }
    return all;
}

LinkRates DescribedHosts::link() const {
    LinkRates rates;
    if (gigabitsPerSecond > 0) rates.bytesPerSecond = gigabitsPerSecond * 1e9 / 8 * reachedNetwork;
    if (delayMilliseconds > 0) rates.delaySeconds = delayMilliseconds / 1000;
    if (gigabitsPerSecond > 0 || delayMilliseconds > 0) rates.source = Rates::Source::Described;
    return rates;
}

Json MachineDescription::toJson() const {
    Json json = {{"name", name}, {"gpus", Json::array()}};
    for (const DescribedDevice& gpu : gpus) json["gpus"].push_back(deviceToJson(gpu));
    if (cpu) json["cpu"] = deviceToJson(*cpu);
    if (diskGigabytesPerSecond) json["disk"] = {{"read_gb_per_s", *diskGigabytesPerSecond}};
    for (const DescribedHosts& group : others) {
        Json& entry = json["hosts"].emplace_back(group.computer.toJson());
        entry["count"] = group.count;
        if (group.gigabitsPerSecond > 0) entry["link"]["gbit_per_s"] = group.gigabitsPerSecond;
        if (group.delayMilliseconds > 0) entry["link"]["delay_ms"] = group.delayMilliseconds;
    }
    return json;
}

MachineDescription MachineDescription::fromJson(const JsonView& view) {
    if (!view.json().is_object() || !(view["gpus"] || view["cpu"] || view["disk"] || view["hosts"]))
        view.fail(R"(describes no machine. Give it "gpus", "cpu" or "disk", as in {"gpus": ["rtx-4090"]}.)");
    MachineDescription machine = readComputer(view, view["name"].textOr("described machine"));
    machine.others = readOtherComputers(view["hosts"]);
    return machine;
}

MachineDescription MachineDescription::fromWritten(const JsonView& view) {
    checkWrittenComputer(view, {"hosts"});
    for (const JsonView& other :
         view.json().is_object() ? view["hosts"].elements() : std::vector<JsonView>()) {
        checkWrittenComputer(other, {"count", "link"});
        refuseUnknownKeys(other["link"], {"gbit_per_s", "delay_ms"});
    }
    return fromJson(view);
}

Json MachineDescription::fromArgument(const std::string& text) {
    if (std::error_code absent; std::filesystem::exists(pathFromUtf8(text), absent)) {
        Json json = readJsonFile(pathFromUtf8(text));
        fromWritten(JsonView(json, text));
        return json;
    }
    try {
        return fromWords(text).toJson();
    } catch (const InputError& error) {
        throw InputError(
            concat(inQuotes(text), " is neither a machine's file nor a list of presets. ", error.what()));
    }
}

int64_t readSize(const JsonView& view) {
    if (!view.json().is_string()) return view.integer();
    if (const auto bytes = parseInteger(view.text()); bytes && *bytes >= 0) return *bytes;
    try {
        return parseSize(view.text());
    } catch (const InputError& error) {
        view.fail(concat("cannot be read: ", error.what()));
    }
}

}  // namespace layerlane
