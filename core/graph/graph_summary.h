#pragma once

#include "core/base/json_view.h"
#include "core/graph/module_graph.h"
#include "core/plan/model_summary.h"

namespace layerlane {

/// Whether the helper's notes say that it has the form of a decoder.
bool isMarkedAsDecoder(const JsonView& notes);

/// Readies a graph whose weights have been looked for: ties, the cache, and the tree of calls.
ModuleGraph intoModules(Graph graph, const JsonView& notes);

/// All but why it cannot run. The outline's ids are the graph's.
ModelSummary summariseGraph(const ModuleGraph& modules, const JsonView& notes);

}  // namespace layerlane
