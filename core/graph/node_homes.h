#pragma once

#include <string>
#include <vector>

#include "core/graph/graph.h"

namespace layerlane {

/// A small constant stays with each module that uses it, as a rotary table does, and has no lane.
bool staysWithUsers(const GraphWeight& weight);

/// For each weight, the path of the module that holds it. That is the one in its name, but a container's own
/// weights each stand alone, as in a device map, so that the container can be split.
std::vector<std::string> ownersOfWeights(const Graph& graph);

/// Gives every node a stack, such that a weight is only ever read during a call of its owner. A node that
/// uses another module's weight becomes such a call; where it uses several modules', it gets copies of the
/// others.
void giveNodesHomes(Graph& graph, const std::vector<std::string>& owners);

}  // namespace layerlane
