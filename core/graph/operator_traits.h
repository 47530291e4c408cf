#pragma once

#include <initializer_list>
#include <string>

#include "core/graph/graph.h"

// What planning needs to know of ATen's operators, without LibTorch.
namespace layerlane {

/// Whether a node's results share its first input's memory.
enum class Sharing : uint8_t { Never, Maybe, Always };
Sharing sharingOf(const GraphNode& node, const Graph& graph);

/// Whether it writes to its first input.
bool writesInPlace(const GraphNode& node);

/// Whether it is dropout that drops something.
bool isInTraining(const GraphNode& node);

/// Whether autocast gave it an input of one type in the other, which is that of its result.
bool autocastConverts(const GraphNode& node, const DType& input, const DType& result);

/// Whether an operator of that name only computes with the tensors that it is given. The rest reach files,
/// print, or take their arguments' word for what memory they may touch.
bool isTensorArithmetic(std::string_view name);

/// Gives it an operator that does the same whatever strides a device gives a tensor, and that leaves its
/// input's shape alone, since that input may be another module's too.
void makePortable(GraphNode& node);

bool isOperator(const GraphNode& node, std::initializer_list<std::string_view> names);

}  // namespace layerlane
