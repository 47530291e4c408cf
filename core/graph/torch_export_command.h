#pragma once

#include <filesystem>
#include <string>

#include "core/base/json.h"
#include "core/checkpoint/model_reference.h"

namespace layerlane {

/// What to type in a shell to export the model that lies in `folder`; empty if `config` names no class that
/// the helper could build. Puts the helper into Layerlane's cache, where the command finds it.
std::string torchExportCommandFor(const ModelReference& model, const std::filesystem::path& folder,
                                  const Json& config);

}  // namespace layerlane
