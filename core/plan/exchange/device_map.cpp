#include "core/plan/exchange/device_map.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/base/module_path.h"
#include "core/base/python_literal.h"
#include "core/plan/exchange/gguf_plan.h"
#include "core/plan/exchange/map_reading.h"

namespace layerlane {
namespace {

[[noreturn]] void refuseReading(const MapReading& reading, const JsonView& map) {
    if (reading.unknownKeys.empty()) {
        const std::string name = reading.unplaced.value_or("");
        map.fail(concat("leaves ", inQuotes(name), " without a place. Add an entry for ",
                        inQuotes(parentPath(name)), "."));
    }
    std::set<std::string_view> paths;
    for (const TensorAlias& alias : reading.names) {
        for (auto path = parentPath(alias.name); !path.empty() && paths.insert(path).second;)
            path = parentPath(path);
    }
    const std::string& key = reading.unknownKeys.front();
    map.fail(concat("names ", inQuotes(key), ", which is not a module of this model. Did you mean ",
                    inQuotes(nearestName(key, {paths.begin(), paths.end()})), "?"));
}

/// The place of each module whose tensors the map names. A module's own tensors move together.
std::vector<std::optional<Placement>> placesOfOwners(const MapReading& reading, const JsonView& map,
                                                     const Outline& outline) {
    std::vector<std::optional<Placement>> places(outline.size());
    std::vector<const TensorAlias*> first(outline.size());
    for (const TensorAlias& alias : reading.names) {
        const Placement* placement = reading.entries.find(alias.name);
        if (placement == nullptr) continue;
        const TensorAlias*& earlier = first[alias.owner];
        if (earlier == nullptr) {
            earlier = &alias;
            places[alias.owner] = *placement;
        } else if (alias.tensor != nullptr && places[alias.owner] != *placement) {
            if (earlier->tensor != alias.tensor && parentPath(earlier->name) == parentPath(alias.name)) {
                map.asMember(earlier->name, map.json())
                    .fail(concat("is placed apart from ", inQuotes(alias.name),
                                 ", but a module's own tensors stay together. Name ",
                                 inQuotes(parentPath(alias.name)), " instead."));
            }
            // transformers makes several modules of this one. On the slower lane it exceeds no budget.
            if (placement->lane > places[alias.owner].value_or(*placement).lane)
                places[alias.owner] = *placement;
        }
    }
    return places;
}

/// Whether the map's keys, as they stand, are modules of the outline and give each tensor that place.
bool servesAsPlan(const Plan& written, const std::vector<Placement>& placements, const Outline& outline) {
    for (ModuleId id = 0; id < outline.size(); ++id) {
        const Placement* placement =
            outline[id].needsPlace() ? written.find(outline[id].path) : &placements[id];
        if (placement == nullptr || *placement != placements[id]) return false;
    }
    return std::ranges::all_of(written.entries(),
                               [&](const auto& entry) { return outline.find(entry.first).has_value(); });
}

}  // namespace

Plan planFromDeviceMap(const JsonView& map, const Outline& outline) {
    if (!map.json().is_object()) map.expect(R"(an object such as {"": "cpu"})");
    const std::vector<JsonView> entries = map.members();
    const auto firstGpu = std::ranges::find_if(
        entries, [](Lane lane) { return lane.isGpu() && lane.host().isHere(); }, &readLane);
    const Lane runsOn = firstGpu == entries.end() ? Lane::cpu() : readLane(*firstGpu);
    Plan written;
    for (const JsonView& entry : entries) written.set(entry.key(), Placement::on(readLane(entry), runsOn));
    written = withoutGgufNames(written, outline);

    const MapReading reading = MapReading::best(written, outline);
    if (!reading.isSound()) refuseReading(reading, map);
    const std::vector<std::optional<Placement>> named = placesOfOwners(reading, map, outline);
    // What the map could not name, a head or an adapter, goes with the weights it is tied to, or else with
    // the module before it.
    std::vector<Placement> placements(outline.size());
    std::unordered_map<std::string_view, Placement> tied;
    Placement before = Placement::cpu(runsOn);
    for (ModuleId id = 0; id < outline.size(); ++id) {
        if (!outline[id].needsPlace()) continue;
        const OutlineTensor& tensor = outline[id].tensors.front();
        if (tensor.isTied)
            before = tied.try_emplace(tensor.storage, named[id].value_or(before)).first->second;
        before = placements[id] = named[id].value_or(before);
    }
    if (servesAsPlan(written, placements, outline)) return written;

    Plan plan = Layout::of(outline, std::move(placements)).toPlan();
    for (const auto& [path, placement] : reading.entries.entries()) {
        const auto id = outline.find(path);
        if (id && !outline[*id].holdsTensors) plan.set(path, placement);
    }
    return plan;
}

Plan readDeviceMap(std::string_view text, const std::string& source, const Outline& outline) {
    const Json map = parseDeviceMapText(text, source);
    Plan plan = planFromDeviceMap(JsonView(map, source), outline);
    const Layout checked(outline, plan, source);
    return plan;
}

Json toDeviceMap(const Layout& layout) {
    const Outline& outline = layout.outline();
    Json map = Json::object();
    const auto add = [&](const std::string& key, Lane lane) {
        appendMember(map, key, lane.isGpu() ? Json(lane.gpuIndex()) : Json(lane.key()));
    };
    for (ModuleId id = 0; id < outline.size();) {
        const OutlineModule& module = outline[id];
        const auto lane = layout.laneOf(id);
        if (!lane) {
            for (const OutlineTensor& tensor : module.tensors) add(tensor.name, layout[id].lane);
        } else if (module.holdsTensors) {
            add(module.path, *lane);
        } else if (module.scratchBytes > 0) {
            add(module.path, layout[id].runsOn);
        }
        id = lane ? module.end : id + 1;
    }
    return map;
}

}  // namespace layerlane
