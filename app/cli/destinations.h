#pragma once

#include "app/cli/options.h"
#include "core/engine/open/open_model.h"
#include "core/plan/project/job_files.h"
#include "core/plan/project/project_update.h"

namespace layerlane::cli {

/// Throws InputError unless every file that the flags name can be written without a loss. It comes before the
/// work, so that a long run is not lost to a mistyped name.
void checkDestinations(const Options& options, const Project& project, const OpenModel& model);

/// Throws InputError if what lies at `path` now may not be replaced.
void checkReplaceable(const Options& options, const std::string& path, OutputKind kind);

/// For the file that -o names.
ProjectUpdate projectUpdateOf(const Options& options);

}  // namespace layerlane::cli
