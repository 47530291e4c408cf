#pragma once

#include <filesystem>
#include <string>

#include "core/base/json.h"
#include "core/checkpoint/model_reference.h"

namespace layerlane {

/// What to type in a shell to export the model that lies in `folder`; empty if `config` shows that
/// the helper would refuse it. Puts the helper into Layerlane's cache, where the command finds it.
std::string torchExportCommandFor(const ModelReference& model, const std::filesystem::path& folder,
                                  const Json& config);

/// The Python packages that the command needs, as pip takes them.
std::string torchExportPackagesFor(const Json& config);

}  // namespace layerlane
