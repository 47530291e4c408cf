#pragma once

#include <string>
#include <vector>

#include "core/graph/graph.h"

// Where a model's Python branches on a size, export records one branch, and its condition as Python text: a
// guard. Both functions take a shape for each of the graph's inputs, and then for each of a decoder's cached
// tensors.
namespace layerlane {

/// The first guard that is not known to hold; empty if all are. One that cannot be read is known to hold only
/// for the shapes that the graph was exported with.
std::string firstBrokenGuard(const Graph& graph, const std::vector<std::vector<int64_t>>& shapes);

/// Throws InputError, naming `origin` and the guard, if there is such a one. Export records none for a size
/// of 0 or 1, so it also throws for such sizes unless they are among the graph's checked ones.
void requireGuardsHold(const Graph& graph, const std::vector<std::vector<int64_t>>& shapes,
                       const std::string& origin);

}  // namespace layerlane
