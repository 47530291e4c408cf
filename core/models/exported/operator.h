#pragma once

#include <ATen/core/ivalue.h>

#include <functional>
#include <vector>

#include "core/base/error.h"
#include "core/graph/graph.h"

namespace layerlane {

/// By id. Those that are not made yet, or are freed, are None.
using GraphValues = std::vector<c10::IValue>;

/// What one node does: it reads its inputs and stores its results. New tensors go on the device.
using Operator = std::function<void(GraphValues&, c10::Device)>;

/// Its message goes on from the operator's name, as in "is not one of PyTorch's own".
class UnsupportedOperator : public Error {
public:
    using Error::Error;
};

// Both throw UnsupportedOperator. The node must outlive the result.
Operator resolveTensorOperator(const GraphNode& node, const Graph& graph);
/// Python's arithmetic on sizes.
Operator resolveSizeOperator(const GraphNode& node, const Graph& graph);

/// An integer, a real or a truth value; None for any other operand.
c10::IValue literalNumber(const Operand& operand);

}  // namespace layerlane
