#pragma once

#include <string_view>
#include <vector>

#include "core/plan/model/outline.h"

// Ways to pick many modules at once. All give them in model order.
namespace layerlane {

/// Text is looked for in paths and class names. With * or ? in it, it is a pattern for the end of a path,
/// from the start of a segment: `*.mlp`, `layers.?`. Case is ignored.
std::vector<ModuleId> findModules(const Outline& outline, std::string_view query);

/// With each module, the same part of every other layer.
std::vector<ModuleId> inEveryLayer(const Outline& outline, const std::vector<ModuleId>& modules);

/// Leaves out those that lie within another, or hold no tensors.
std::vector<ModuleId> outermostWithTensors(const Outline& outline, const std::vector<ModuleId>& modules);

/// The other tensors that share storage with the module's own, by name.
std::vector<std::string> tiedTo(const std::vector<std::vector<std::string>>& tiedGroups,
                                const OutlineModule& module);

}  // namespace layerlane
