#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/base/json_view.h"
#include "core/checkpoint/model_reference.h"
#include "core/plan/machine/machine.h"
#include "core/plan/model/workload.h"
#include "core/plan/plan.h"
#include "core/plan/project/conversation.h"
#include "core/plan/quality/losses.h"

namespace layerlane {

struct NamedPlan {
    std::string name = "default";
    /// It has no entries until the model has been placed.
    Plan plan;
    /// A summary of this plan's latest run, or null.
    Json result;
    /// Whether the model runs fused.
    bool fused = false;
};

/// A .layerlane file; docs/projects.md describes the format.
class Project {
public:
    /// The newest that can be read.
    static constexpr int formatVersion = 5;
    static constexpr const char* extension = ".layerlane";

    /// The SSH host that the window runs the model on; empty for the local computer. With a host, the paths
    /// of the model and of the samples are paths on that host.
    std::string host;
    ModelReference model;
    MachineSettings machine;
    Workload workload;
    /// Never empty.
    std::vector<NamedPlan> plans{1};
    size_t activeIndex = 0;
    Conversation conversation;
    /// Empty until they are measured.
    Losses losses;

    NamedPlan& active() { return plans.at(activeIndex); }
    const NamedPlan& active() const { return plans.at(activeIndex); }

    /// Whether `name` ends with `extension`, in any case.
    static bool isProjectName(const std::string& name);
    /// Throws InputError if the file is missing, malformed or of a newer version. The model is not opened.
    static Project load(const std::filesystem::path& path);
    /// Loads the project that `text` names. If it names a model instead, returns a new project for that.
    static Project fromArgument(const std::string& text);

    /// Replaces the file atomically. Fields that this version does not know are written back as they were.
    void save(const std::filesystem::path& path) const;

private:
    /// The file as it was loaded, from which save() takes the fields that this version does not know.
    Json loaded_ = Json::object();
};

/// `wanted`, with a number after it if a plan has that name.
std::string unusedPlanName(const std::vector<NamedPlan>& plans, const std::string& wanted);

Json planToJson(const Plan& plan);
Plan planFromJson(const JsonView& view);

}  // namespace layerlane
