#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/plan/project/project.h"

namespace layerlane {

/// Saves a job's plan in a project file, and keeps whatever else that file holds at the moment of saving.
class ProjectUpdate {
public:
    /// What to do about a file that cannot be added to: one for another model or of a newer version, or one
    /// that is no project.
    enum class Otherwise : uint8_t { Refuse, Replace };

    /// `origin` is the project file that the job was read from, if any.
    ProjectUpdate(std::filesystem::path path, const std::filesystem::path& origin, Otherwise otherwise);

    /// The project in the file, which `job` can be added to; nothing if the file is to be written anew.
    /// Throws InputError if it is refused.
    std::optional<Project> existingFor(const Project& job) const;

    /// `start` is the job's project as it began, and `finished` has its plan as the active one. Of the
    /// settings, only those that differ between the two are written. The plan takes the place of the one that
    /// it was made from, if that is in the file unchanged, or of an equal one; otherwise it is added. It
    /// becomes the active plan, and its name is returned.
    std::string save(const Project& start, const Project& finished) const;

private:
    std::filesystem::path path_;
    bool isJobsOwn_;
    Otherwise otherwise_;
};

}  // namespace layerlane
