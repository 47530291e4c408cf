#include "core/plan/project/project_update.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/platform/shared_files.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

/// `theirs`, with the changes that lead from `base` to `ours`.
Json withOurChanges(Json theirs, const Json& base, const Json& ours) {
    if (ours == base) return theirs;
    if (!theirs.is_object() || !base.is_object() || !ours.is_object()) return ours;
    for (const auto& member : base.items()) {
        if (!ours.contains(member.key())) theirs.erase(member.key());
    }
    for (const auto& member : ours.items()) {
        const std::string& key = member.key();
        const Json before = base.value(key, Json());
        if (member.value() != before)
            theirs[key] = withOurChanges(theirs.value(key, Json()), before, member.value());
    }
    return theirs;
}

template <typename Settings>
Settings mergedSettings(const Settings& theirs, const Settings& base, const Settings& ours) {
    const Json merged = withOurChanges(theirs.toJson(), base.toJson(), ours.toJson());
    return Settings::fromJson(JsonView(merged, "The project"));
}

bool liesAlike(const ModelReference& a, const ModelReference& b) {
    if (a.kind != b.kind) return false;
    return a.location == b.location ||
           (a.kind == ModelReference::Kind::Path &&
            isSameFileAsAny(pathFromUtf8(a.location), {pathFromUtf8(b.location)}));
}

bool opensAlike(ModelReference a, const ModelReference& b) {
    if (liesAlike(a, b)) a.location = b.location;
    return a == b;
}

bool placesAlike(const NamedPlan& a, const NamedPlan& b) {
    return a.fused == b.fused && a.plan == b.plan;
}

/// `source` is the plan that `made` was made from, if that came from this file.
void addAsActivePlan(Project& project, const NamedPlan& made, const NamedPlan* source) {
    std::vector<NamedPlan>& plans = project.plans;
    auto place = std::ranges::find_if(plans, [&](const NamedPlan& plan) {
        return source != nullptr && plan.name == source->name && placesAlike(plan, *source);
    });
    if (place == plans.end())
        place = std::ranges::find_if(plans, [&](const NamedPlan& plan) { return placesAlike(plan, made); });
    if (place == plans.end()) place = plans.insert(plans.end(), {.name = unusedPlanName(plans, made.name)});

    const bool bringsResult = !made.result.is_null() && (source == nullptr || made.result != source->result);
    if (bringsResult || !placesAlike(*place, made)) place->result = made.result;
    place->plan = made.plan;
    place->fused = made.fused;
    project.activeIndex = static_cast<size_t>(place - plans.begin());
}

}  // namespace

ProjectUpdate::ProjectUpdate(std::filesystem::path path, const std::filesystem::path& origin,
                             Otherwise otherwise)
    : path_(std::move(path)), isJobsOwn_(isSameFileAsAny(path_, {origin})), otherwise_(otherwise) {}

std::optional<Project> ProjectUpdate::existingFor(const Project& job) const {
    if (!isFile(path_) || InputFile(path_, InputFile::Watch::Nothing).size() == 0) return std::nullopt;
    try {
        Project existing = Project::load(path_);
        const ModelReference& model = existing.model;
        const bool isSameModel = isJobsOwn_ ? liesAlike(model, job.model) : opensAlike(model, job.model);
        if (isSameModel && existing.host == job.host) return existing;
        throw InputError(concat(utf8(path_), " is a project for ", inQuotes(model.location),
                                model.dtype.empty() ? "" : " in " + model.dtype,
                                existing.host.empty() ? "" : " on " + inQuotes(existing.host),
                                ", and this job opens another model or opens it in another way."));
    } catch (const InputError& error) {
        if (isJobsOwn_)
            throw InputError(concat(error.what(), " It has changed since it was read, and is left so."));
        if (otherwise_ == Otherwise::Replace) return std::nullopt;
        throw InputError(
            concat(error.what(),
                   " The plan cannot be added to it: choose another name, or replace it with --force."));
    }
}

std::string ProjectUpdate::save(const Project& start, const Project& finished) const {
    // So that two jobs which end together both keep their plans.
    const FileLock lock(std::filesystem::weakly_canonical(std::filesystem::absolute(path_)).parent_path(),
                        [] {});
    std::optional<Project> project = existingFor(finished);
    if (!project) {
        finished.save(path_);
        return finished.active().name;
    }
    if (isJobsOwn_ && finished.model != start.model) project->model = finished.model;
    project->machine = mergedSettings(project->machine, start.machine, finished.machine);
    Workload& workload = project->workload;
    workload = mergedSettings(workload, start.workload, finished.workload);
    // Token ids that were there would stand in for a new prompt.
    if (finished.workload.prompt != start.workload.prompt) workload.inputIds = finished.workload.inputIds;
    // A job never changes a conversation, so one that is in the file is the user's latest.
    if (!isJobsOwn_ && project->conversation == Conversation()) project->conversation = finished.conversation;
    if (finished.losses != start.losses) project->losses = finished.losses;
    addAsActivePlan(*project, finished.active(), isJobsOwn_ ? &start.active() : nullptr);
    project->save(path_);
    return project->active().name;
}

}  // namespace layerlane
