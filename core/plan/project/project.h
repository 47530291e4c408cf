#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/base/json_view.h"
#include "core/checkpoint/model_reference.h"
#include "core/plan/machine/machine.h"
#include "core/plan/model/workload.h"
#include "core/plan/plan.h"

namespace layerlane {

struct NamedPlan {
    std::string name = "default";
    /// Without entries until the model is placed.
    Plan plan;
    /// A summary of this plan's latest run, or null.
    Json result;
    /// Whether the model runs fused.
    bool fused = false;
};

/// A .layerlane file; docs/projects.md describes the format.
class Project {
public:
    static constexpr int formatVersion = 1;
    static constexpr const char* extension = ".layerlane";

    /// The computer that the window runs it on, by its name to ssh; empty for its own. The paths of the model
    /// and the samples are then that computer's.
    std::string host;
    ModelReference model;
    MachineSettings machine;
    Workload workload;
    /// Never empty.
    std::vector<NamedPlan> plans{1};
    size_t activeIndex = 0;

    NamedPlan& active() { return plans.at(activeIndex); }
    const NamedPlan& active() const { return plans.at(activeIndex); }

    static bool isProjectName(const std::string& name);
    static Project load(const std::filesystem::path& path);
    /// The project that `text` names, or a new one for the model that it names.
    static Project fromArgument(const std::string& text);

    /// Replaces the file atomically. Fields that this version does not know are written back as they were.
    void save(const std::filesystem::path& path) const;

private:
    Json loaded_ = Json::object();
};

Json planToJson(const Plan& plan);
Plan planFromJson(const JsonView& view);

}  // namespace layerlane
