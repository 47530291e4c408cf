#pragma once

#include <string>
#include <vector>

#include "core/checkpoint/tensor_index.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// The modules that dotted tensor names imply, as Outline takes them, in the order that such names usually
/// run. Tensors that lie in the same place are tied. They have no demands yet.
std::vector<OutlineModule> modulesFromNames(const TensorIndex& tensors);

// What a module is, going by the last part of its path.
bool isNamedLikeTable(std::string_view name);
bool isNamedLikeHead(std::string_view name);
/// Or like what takes its place in a recurrent layer.
bool isNamedLikeAttention(std::string_view name);
/// Those that a router chooses among, not the shared ones.
bool isNamedLikeExperts(std::string_view name);
bool isNamedLikeEncoder(std::string_view name);
/// A part that generating text does not use: one for pictures or sound, or for drafting tokens.
bool isNamedLikeSideModel(std::string_view name);

}  // namespace layerlane
