#pragma once

#include <vector>

#include "core/graph/module_graph.h"

namespace layerlane {

/// A tensor that crosses to another device arrives as a copy. This marks the calls where that would hide a
/// write in place from another view of the same memory.
void markSharedWrites(const Graph& graph, std::vector<GraphCall>& calls);

}  // namespace layerlane
