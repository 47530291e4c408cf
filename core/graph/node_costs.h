#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "core/plan/model/recorded_demands.h"

namespace layerlane {

/// What a graph's tensors and nodes take, in terms of a run's symbols.
class NodeCosts {
public:
    struct Cost {
        /// Bytes that the operator holds besides its inputs and results.
        Amount scratch;
        Amount operations;
        bool isHalf = false;
        Amount traffic;
    };

    /// `meanings` must have every symbol of the graph, which must outlive this.
    NodeCosts(const Graph& graph, const std::map<std::string, SizeExpression>& meanings);

    /// As if it were contiguous; nothing for a number.
    const Amount& bytesOf(ValueId id) const { return bytes_[id]; }
    /// Its elements, but for so many last dimensions.
    Amount countOf(ValueId id, size_t omitted = 0) const;
    Cost of(const GraphNode& node) const;

private:
    Amount product(ValueId id, size_t omitted, double scale, const std::vector<SizeExpression>& more) const;
    Amount bytesOfAll(const std::vector<ValueId>& ids) const;
    SizeExpression sizeFromEnd(ValueId id, size_t position) const;
    /// Those that are converted, or made contiguous.
    Amount copiesOfOperands(const GraphNode& node, const DType& result) const;
    void addProduct(Cost& cost, const GraphNode& node, ValueId result) const;
    void addConvolution(Cost& cost, const GraphNode& node, ValueId result) const;
    void addAttention(Cost& cost, const GraphNode& node, ValueId result) const;
    void addRecurrence(Cost& cost, const GraphNode& node, ValueId result) const;

    const Graph& graph_;
    std::vector<std::vector<SizeExpression>> sizes_;
    std::vector<Amount> bytes_;
};

}  // namespace layerlane
