#include "core/plan/project/project.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/enum_names.h"
#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/json_file.h"
#include "core/base/strings.h"
#include "core/plan/model/sampling_json.h"
#include "core/plan/precision_rules.h"

namespace layerlane {
namespace {

constexpr const char* formatName = "layerlane-project";
/// In the order of Packing's values.
constexpr std::array<std::string_view, 5> packingNames{"nowhere", "on_cpu", "in_ram", "in_memory",
                                                       "everywhere"};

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

/// Parts of a document by their names, since a search of the document itself goes through them all.
using PartsByName = std::map<std::string, JsonView>;

/// `loaded` is the plan of that name in the file that was opened, which may be absent.
Json namedPlanToJson(const NamedPlan& named, const JsonView& loaded) {
    PartsByName loadedPlacements;
    for (const JsonView& entry : loaded["placements"].members()) loadedPlacements.emplace(entry.key(), entry);
    Json placements = planToJson(named.plan);
    for (auto& [path, entry] : placements.get_ref<Json::object_t&>()) {
        if (const auto found = loadedPlacements.find(path); found != loadedPlacements.end())
            entry = keepingUnknown(entry, found->second,
                                   {"runs_on", "stored_as", "pinned", "cache_in_ram", "cache_as", "prompt_on",
                                    "packed", "stand_in"});
    }
    Json json = {{"name", named.name}, {"placements", std::move(placements)}};
    if (named.fused) json["fused"] = true;
    if (!named.result.is_null()) json["result"] = named.result;
    return keepingUnknown(std::move(json), loaded, {"result", "fused"});
}

Json plansToJson(const std::vector<NamedPlan>& plans, const JsonView& loaded) {
    PartsByName loadedPlans;
    for (const JsonView& plan : loaded.elements()) loadedPlans.emplace(plan["name"].text(), plan);
    const Json nothing;
    Json list = Json::array();
    for (const NamedPlan& plan : plans) {
        const auto found = loadedPlans.find(plan.name);
        list.push_back(
            namedPlanToJson(plan, found != loadedPlans.end() ? found->second : JsonView(nothing, "")));
    }
    return list;
}

Json workloadToJson(const Workload& workload, const JsonView& loaded) {
    Json json = workload.toJson();
    // Sampling that has its defaults is left out, unless it holds something unknown.
    Json sampling = keepingUnknown(json.value("sampling", Json::object()), loaded["sampling"],
                                   {samplingJsonKeys.begin(), samplingJsonKeys.end()});
    if (!sampling.empty()) json["sampling"] = std::move(sampling);
    return keepingUnknown(std::move(json), loaded,
                          {Workload::optionalKeys.begin(), Workload::optionalKeys.end()});
}

/// `loaded` is the conversation in the file that was opened. A turn keeps what is unknown in it unless it has
/// been asked or answered anew.
Json conversationToJson(const Conversation& conversation, const JsonView& loaded) {
    Json json = conversation.toJson();
    if (json.contains("sampling"))
        json["sampling"] = keepingUnknown(json["sampling"], loaded["sampling"],
                                          {samplingJsonKeys.begin(), samplingJsonKeys.end()});
    const std::vector<JsonView> turns = loaded["turns"].elements();
    for (size_t index = 0; index < std::min(turns.size(), conversation.exchanges.size()); ++index) {
        const Exchange& exchange = conversation.exchanges[index];
        const JsonView& earlier = turns[index];
        if (earlier["user"].text() != exchange.question || earlier["assistant"].textOr("") != exchange.answer)
            continue;
        Json& turn = json["turns"][index];
        if (exchange.figures) turn["figures"] = keepingUnknown(turn["figures"], earlier["figures"]);
        turn = keepingUnknown(turn, earlier, {"reasoning", "left_out", "figures"});
    }
    return keepingUnknown(std::move(json), loaded, {"system", "sampling", "max_new_tokens", "turns"});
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

bool namesOtherHosts(const Project& project) {
    const MachineSettings& machine = project.machine;
    const auto isElsewhere = [](const auto& entry) { return !entry.second.host().isHere(); };
    // This computer's lanes sort first.
    return !machine.hosts.empty() || machine.described.contains("hosts") ||
           (!machine.budgets.empty() && !machine.budgets.rbegin()->first.host().isHere()) ||
           std::ranges::any_of(project.plans, [&](const NamedPlan& named) {
               return std::ranges::any_of(named.plan.entries(), isElsewhere);
           });
}

/// A project is saved as the earliest version that can hold it, so that earlier releases open what they can.
int earliestVersionFor(const Project& project) {
    if (namesOtherHosts(project)) return 5;
    if (project.model.draft != DraftModel() || project.workload.speedups != Speedups()) return 4;
    int version =
        project.conversation != Conversation() || project.workload.chunkTokens != RunShape::usualChunk ? 3
                                                                                                       : 1;
    for (const NamedPlan& named : project.plans) {
        for (const auto& [path, placement] : named.plan.entries()) {
            if (placement.promptOn.isGpu() || placement.packing != Placement().packing ||
                placement.hasStandIn)
                return 4;
            if (placement.cache != CachePlacement()) version = 3;
            if (placement.precision >= Precision::Q8_0) version = std::max(version, 2);
        }
    }
    return version;
}

std::filesystem::path folderOf(const std::filesystem::path& file) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(file)).parent_path();
}

}  // namespace

std::string unusedPlanName(const std::vector<NamedPlan>& plans, const std::string& wanted) {
    std::set<std::string_view> taken;
    for (const NamedPlan& plan : plans) taken.insert(plan.name);
    std::string name = wanted;
    for (int64_t number = 2; taken.contains(name); ++number) name = concat(wanted, " ", number);
    return name;
}

Json planToJson(const Plan& plan) {
    Json json = Json::object();
    for (const auto& [path, placement] : plan.entries()) {
        Json entry = {{"lane", placement.lane.key()}};
        if (!placement.lane.isGpu()) entry["runs_on"] = placement.runsOn.key();
        if (placement.precision != Precision::Model) entry["stored_as"] = nameOf(placement.precision);
        if (placement.pinned) entry["pinned"] = true;
        if (placement.cache.isInRam) entry["cache_in_ram"] = true;
        if (placement.cache.precision != CachePrecision::Model)
            entry["cache_as"] = nameOf(placement.cache.precision);
        if (placement.promptOn.isGpu()) entry["prompt_on"] = placement.promptOn.key();
        if (placement.packing != Placement().packing)
            entry["packed"] = packingNames.at(static_cast<size_t>(placement.packing));
        if (placement.hasStandIn) entry["stand_in"] = true;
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
            entry["stored_as"].expect(precisionChoices);
        }
        placement.pinned = entry["pinned"].flagOr(false);
        placement.cache.isInRam = entry["cache_in_ram"].flagOr(false);
        if (const auto precision = parseCachePrecision(entry["cache_as"].textOr("model"))) {
            placement.cache.precision = *precision;
        } else {
            entry["cache_as"].expect("model or int8");
        }
        if (entry["prompt_on"]) placement.promptOn = readLane(entry["prompt_on"]);
        if (const auto packing = enumNamed<Packing>(packingNames, entry["packed"].textOr("on_cpu"))) {
            placement.packing = *packing;
        } else {
            entry["packed"].expect("nowhere, on_cpu, in_ram, in_memory or everywhere");
        }
        placement.hasStandIn = entry["stand_in"].flagOr(false);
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
    project.conversation = Conversation::fromJson(document["conversation"]);
    project.losses = Losses::fromJson(document["losses"]);

    project.host = document["host"].textOr("");
    if (project.host.empty()) {
        for (std::string& file : project.workload.files)
            file = utf8((folderOf(path) / pathFromUtf8(file)).lexically_normal());
    } else {
        project.model = project.model.withPathsOf(document["model"]);
    }
    project.plans.clear();
    std::set<std::string> names;
    for (const JsonView& entry : document["plans"].elements()) {
        const std::string name = entry["name"].text();
        if (!names.insert(name).second) entry["name"].expect("a name that no other plan has");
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
    Workload portable = workload;
    const std::filesystem::path base = host.empty() ? folderOf(path) : std::filesystem::path();
    if (host.empty()) {
        for (std::string& file : portable.files)
            file = utf8(pathFromUtf8(file).lexically_proximate(base).generic_u8string());
    }
    Json document = {
        {"format", formatName},
        {"version", earliestVersionFor(*this)},
        {"model", keepingUnknown(model.toJson(base), loaded["model"],
                                 {"path", "hub", "builtin", "dtype", "adapter", "draft"})},
        {"machine", keepingUnknown(machine.toJson(), loaded["machine"], {"described", "hosts"})},
        {"workload", workloadToJson(portable, loaded["workload"])},
        {"active_plan", active().name},
        {"plans", plansToJson(plans, loaded["plans"])},
    };
    if (!host.empty()) document["host"] = host;
    if (Json said = conversationToJson(conversation, loaded["conversation"]); !said.empty())
        document["conversation"] = std::move(said);
    if (!losses.isEmpty()) document["losses"] = losses.toJson();
    writeTextFile(
        path,
        dumpJson(keepingUnknown(std::move(document), loaded, {"host", "conversation", "losses"}), 2) + "\n");
}

}  // namespace layerlane
