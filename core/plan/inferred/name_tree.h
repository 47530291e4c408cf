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
bool isNamedLikeAttention(std::string_view name);

}  // namespace layerlane
