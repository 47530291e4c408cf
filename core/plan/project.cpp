#include "core/plan/project.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/platform/file.h"

namespace layerlane {
namespace {

constexpr const char* formatName = "layerlane-project";

/// `fresh`, followed by the members of `loaded` that it lacks. `optional` are known keys that `fresh` omits
/// on purpose.
Json keepingUnknown(Json fresh, const JsonView& loaded, const std::vector<std::string_view>& optional = {}) {
    for (const JsonView& member : loaded.members()) {
        if (!fresh.contains(member.key()) && std::ranges::count(optional, member.key()) == 0) {
            appendMember(fresh, member.key(), member.json());
        }
    }
    return fresh;
}

Json namedPlanToJson(const NamedPlan& named, const JsonView& loadedPlans) {
    const std::vector<JsonView> candidates = loadedPlans.elements();
    const auto match =
        std::ranges::find(candidates, named.name, [](auto& plan) { return plan["name"].text(); });
    const Json nothing;
    const JsonView loaded = match != candidates.end() ? *match : JsonView(nothing, "");

    Json placements = planToJson(named.plan);
    for (auto& [path, entry] : placements.get_ref<Json::object_t&>()) {
        entry = keepingUnknown(entry, loaded["placements"][path], {"runs_on", "stored_as", "pinned"});
    }
    Json json = {{"name", named.name}, {"placements", std::move(placements)}};
    if (named.fused) json["fused"] = true;
    if (!named.result.is_null()) json["result"] = named.result;
    return keepingUnknown(std::move(json), loaded, {"result", "fused"});
}

void checkFormat(const JsonView& document) {
    if (!document.json().is_object() || document["format"].json() != formatName) {
        document.fail(concat(R"(is not a Layerlane project: it lacks "format": ")", formatName,
                             "\". Choose a file that Layerlane saved."));
    }
    const int64_t version = document["version"].integer(1);
    if (version > Project::formatVersion) {
        document.fail(concat("has format version ", version,
                             ", from a newer Layerlane; this one reads up to ", Project::formatVersion,
                             ". Update Layerlane to open it."));
    }
}

std::filesystem::path folderOf(const std::filesystem::path& file) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(file)).parent_path();
}

}  // namespace

Json planToJson(const Plan& plan) {
    Json json = Json::object();
    for (const auto& [path, placement] : plan.entries()) {
        Json entry = {{"lane", placement.lane.key()}};
        if (!placement.lane.isGpu()) entry["runs_on"] = placement.runsOn.key();
        if (placement.precision != Precision::Model) entry["stored_as"] = nameOf(placement.precision);
        if (placement.pinned) entry["pinned"] = true;
        appendMember(json, path, std::move(entry));
    }
    return json;
}

Plan planFromJson(const JsonView& view) {
    Plan plan;
    for (const JsonView& entry : view.members()) {
        Placement placement = Placement::on(readLane(entry["lane"]), Lane::cpu());
        if (entry["runs_on"]) placement.runsOn = readLane(entry["runs_on"]);
        if (const auto precision = parsePrecision(entry["stored_as"].textOr("model"))) {
            placement.precision = *precision;
        } else {
            entry["stored_as"].expect("model, bf16, fp16, fp8 or int8");
        }
        placement.pinned = entry["pinned"].flagOr(false);
        plan.set(entry.key(), placement);
    }
    return plan;
}

bool Project::isProjectName(const std::string& name) {
    return lowered(name).ends_with(extension);
}

Project Project::load(const std::filesystem::path& path) {
    Project project;
    project.loaded_ = readJsonFile(path);
    const JsonView document(project.loaded_, utf8(path));
    checkFormat(document);
    project.model = ModelReference::fromJson(document["model"], folderOf(path));
    project.machine = MachineSettings::fromJson(document["machine"]);
    project.workload = Workload::fromJson(document["workload"]);

    project.host = document["host"].textOr("");
    if (project.host.empty()) {
        for (std::string& file : project.workload.files)
            file = utf8((folderOf(path) / pathFromUtf8(file)).lexically_normal());
    } else {
        project.model = project.model.withPathsOf(document["model"]);
    }
    project.plans.clear();
    for (const JsonView& entry : document["plans"].elements()) {
        const std::string name = entry["name"].text();
        if (std::ranges::count(project.plans, name, &NamedPlan::name) > 0) {
            entry["name"].expect("a name that no other plan has");
        }
        project.plans.push_back(
            {name, planFromJson(entry["placements"]), entry["result"].json(), entry["fused"].flagOr(false)});
    }
    if (project.plans.empty()) document["plans"].expect("a list of at least one plan");
    if (const JsonView name = document["active_plan"]) {
        const auto active = std::ranges::find(project.plans, name.text(), &NamedPlan::name);
        if (active == project.plans.end()) name.expect("the name of one of the plans");
        project.activeIndex = static_cast<size_t>(active - project.plans.begin());
    }
    return project;
}

Project Project::fromArgument(const std::string& text) {
    if (isProjectName(text)) return load(pathFromUtf8(text));
    Project project;
    project.model = ModelReference::parse(text);
    return project;
}

void Project::save(const std::filesystem::path& path) const {
    const JsonView loaded(loaded_, utf8(path));
    Json planList = Json::array();
    for (const NamedPlan& plan : plans) planList.push_back(namedPlanToJson(plan, loaded["plans"]));
    Workload portable = workload;
    const std::filesystem::path base = host.empty() ? folderOf(path) : std::filesystem::path();
    if (host.empty()) {
        for (std::string& file : portable.files)
            file = utf8(pathFromUtf8(file).lexically_proximate(base).generic_u8string());
    }
    Json document = {
        {"format", formatName},
        {"version", formatVersion},
        {"model",
         keepingUnknown(model.toJson(base), loaded["model"], {"path", "hub", "builtin", "dtype", "adapter"})},
        {"machine", keepingUnknown(machine.toJson(), loaded["machine"], {"described"})},
        {"workload", keepingUnknown(portable.toJson(), loaded["workload"],
                                    {Workload::optionalKeys.begin(), Workload::optionalKeys.end()})},
        {"active_plan", active().name},
        {"plans", std::move(planList)},
    };
    if (!host.empty()) document["host"] = host;
    writeTextFile(path, dumpJson(keepingUnknown(std::move(document), loaded, {"host"}), 2) + "\n");
}

}  // namespace layerlane
