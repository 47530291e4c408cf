#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "core/plan/model/workload.h"

// Between the shapes of a graph's inputs and its symbols.
namespace layerlane {

/// Whether `size` can be `wanted`. If one of its symbols is not among `known`, it is found and added.
bool solveSize(const SizeExpression& size, int64_t wanted, SymbolValues& known);

/// The symbol that the first input to have one begins with; empty if there is none.
std::string batchSymbolOf(const Graph& graph);
/// With those that begin other inputs and had its size in the example. Export keeps them apart where nothing
/// compares them, as with a mask that is only indexed.
std::set<std::string> batchSymbolsOf(const Graph& graph);

/// The least that one of those symbols is in a batch that Layerlane makes up. It is 1 only if the graph is
/// known to be right for a single row.
int64_t leastBatchOf(const Graph& graph, const std::string& symbol);

/// The symbols that those shapes make 0 or 1. There is a shape for each input, and then for each of a
/// decoder's cached tensors.
SymbolValues smallSizesIn(const Graph& graph, const std::vector<std::vector<int64_t>>& shapes);

/// `shapes` has one for each input. Throws InputError, naming `origin`, unless the graph takes them.
SymbolValues bindInputSizes(const Graph& graph, const std::vector<std::vector<int64_t>>& shapes,
                            const std::string& origin);

/// Those of the example, but for the batch.
std::vector<std::vector<int64_t>> exampleShapes(const Graph& graph, int64_t batch);

/// "pixel_values: float32 [batch, 3, 224, 224]". Another size that may vary is its example's with a tilde.
std::string describeInput(const Graph& graph, const NamedValue& input);

}  // namespace layerlane
