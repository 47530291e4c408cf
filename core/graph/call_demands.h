#pragma once

#include "core/graph/module_graph.h"
#include "core/graph/node_costs.h"

namespace layerlane {

/// For each module. Like modules share what is recorded of them.
std::vector<ModuleDemands> demandsOfModules(const ModuleGraph& graph, const NodeCosts& costs);

}  // namespace layerlane
