#pragma once

#include "core/base/json_view.h"
#include "core/graph/graph.h"

namespace layerlane {

/// Whether it was exported without the values of some parameter or buffer that it uses.
bool needsCheckpoint(const Graph& graph);

/// Finds those by name, with or without the name's first part. `storedNames` may list, for a name, the
/// tensors whose values make it up one after the other. Throws InputError for a tensor that does not suit.
void bindCheckpoint(Graph& graph, const TensorIndex& checkpoint, const JsonView& storedNames);

/// Export makes all users of a tied weight read one of its names. This gives each module its own name back,
/// notes the ties, and drops what is neither used nor a parameter with values.
void settleWeights(Graph& graph);

/// Once they are settled: one whose values are nowhere, or null if there is none.
const GraphWeight* firstMissingWeight(const Graph& graph);

}  // namespace layerlane
