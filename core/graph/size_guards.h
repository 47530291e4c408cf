#pragma once

#include <string>
#include <vector>

#include "core/graph/graph.h"

namespace layerlane {

/// Where a model's Python branches on a size, export records one branch, and its condition as Python text.
/// Gives the first condition that inputs of these shapes break; empty if none does, or none can be followed.
std::string firstBrokenGuard(const Graph& graph, const std::vector<std::vector<int64_t>>& shapes);

}  // namespace layerlane
