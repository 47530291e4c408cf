#include "core/plan/device_map.h"

#include <algorithm>

#include "core/base/module_path.h"
#include "core/plan/python_literal.h"

namespace layerlane {
namespace {

/// The module that owns the tensor called `name`, if that is a tensor's name.
const OutlineModule* ownerOfTensor(const Outline& outline, const std::string& name) {
    const auto id = outline.find(std::string(parentPath(name)));
    if (!id) return nullptr;
    const OutlineModule& module = outline[*id];
    return std::ranges::count(module.tensors, name, &OutlineTensor::name) > 0 ? &module : nullptr;
}

}  // namespace

Plan planFromDeviceMap(const JsonView& map, const Outline& outline) {
    if (!map.json().is_object()) map.expect(R"(an object such as {"": "cpu"})");
    const std::vector<JsonView> entries = map.members();
    const auto firstGpu = std::ranges::find_if(entries, &Lane::isGpu, &readLane);
    const Lane runsOn = firstGpu == entries.end() ? Lane::cpu() : readLane(*firstGpu);

    // Tensors' entries are collected apart, since a module's tensors move together.
    Plan byTensor;
    Plan plan;
    for (const JsonView& entry : entries) {
        const Placement placement = Placement::on(readLane(entry), runsOn);
        byTensor.set(entry.key(), placement);
        if (ownerOfTensor(outline, entry.key()) == nullptr) plan.set(entry.key(), placement);
    }
    for (const JsonView& entry : entries) {
        const OutlineModule* owner = ownerOfTensor(outline, entry.key());
        if (owner == nullptr) continue;
        const Placement placement = *byTensor.find(entry.key());
        for (const OutlineTensor& sibling : owner->tensors) {
            const Placement* other = byTensor.find(sibling.name);
            if (other == nullptr || *other != placement) {
                entry.fail(concat("is placed apart from ", inQuotes(sibling.name),
                                  ", but a module's own tensors stay together. Name ", inQuotes(owner->path),
                                  " instead."));
            }
        }
        plan.set(owner->path, placement);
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
