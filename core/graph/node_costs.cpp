#include "core/graph/node_costs.h"

#include <algorithm>
#include <cmath>

#include "core/graph/operator_traits.h"

namespace layerlane {
namespace {

/// These write their result straight from their inputs.
bool needsNoScratch(const GraphNode& node) {
    return isOperator(node, {"__and__",    "__or__",  "_to_copy",  "abs",     "add",        "arange",
                             "batch_norm", "cat",     "clamp",     "clone",   "contiguous", "cos",
                             "div",        "eq",      "exp",       "flatten", "full",       "ge",
                             "gelu",       "gt",      "hardtanh",  "le",      "leaky_relu", "lift_fresh_copy",
                             "log",        "lt",      "mul",       "ne",      "neg",        "new_ones",
                             "new_zeros",  "ones",    "ones_like", "pow",     "relu",       "reshape",
                             "rsqrt",      "sigmoid", "silu",      "sin",     "sqrt",       "stack",
                             "sub",        "tanh",    "to",        "type_as", "where",      "zeros",
                             "zeros_like"});
}

}  // namespace

NodeCosts::NodeCosts(const Graph& graph, const std::map<std::string, SizeExpression>& meanings)
    : graph_(graph) {
    std::map<SizeExpression, SizeExpression> known;
    for (const GraphValue& value : graph.values) {
        std::vector<SizeExpression>& sizes = sizes_.emplace_back();
        for (const SizeExpression& size : value.sizes) {
            const auto [entry, isNew] = known.try_emplace(size, size);
            if (isNew)
                entry->second = size.replacing([&](const std::string& name) { return meanings.at(name); });
            sizes.push_back(entry->second);
        }
        bytes_.emplace_back(value.dtype.bits / 8.0, sizes);
    }
}

Amount NodeCosts::product(ValueId id, size_t omitted, double scale,
                          const std::vector<SizeExpression>& more) const {
    std::vector<SizeExpression> sizes = sizes_[id];
    sizes.resize(sizes.size() - std::min(omitted, sizes.size()));
    sizes.insert(sizes.end(), more.begin(), more.end());
    return {scale, sizes};
}

Amount NodeCosts::countOf(ValueId id, size_t omitted) const {
    return product(id, omitted, 1, {});
}

Amount NodeCosts::bytesOfAll(const std::vector<ValueId>& ids) const {
    Amount sum;
    for (const ValueId id : ids) sum += bytes_[id];
    return sum;
}

SizeExpression NodeCosts::sizeFromEnd(ValueId id, size_t position) const {
    const std::vector<SizeExpression>& sizes = sizes_[id];
    return position < sizes.size() ? sizes[sizes.size() - 1 - position] : SizeExpression(1);
}

NodeCosts::Cost NodeCosts::of(const GraphNode& node) const {
    const std::vector<ValueId> reads = node.reads();
    const std::vector<ValueId> results = node.results();
    if (results.empty() || reads.empty() || !graph_.values[results.front()].isTensor)
        return {.traffic = bytesOfAll(results)};
    if (node.kind == GraphNode::Kind::ExtendCache) return {.traffic = bytesOfAll(reads).times(2)};
    if (sharingOf(node, graph_) == Sharing::Always && !writesInPlace(node)) return {};

    const ValueId result = results.front();
    const DType& dtype = graph_.values[result].dtype;
    Cost cost{.isHalf = dtype.bits == 16, .traffic = bytesOfAll(reads) + bytesOfAll(results)};
    cost.scratch = copiesOfOperands(node, dtype);

    const std::string_view name = node.operatorName();
    if (isOperator(node, {"embedding", "index", "index_select", "gather"})) {
        cost.traffic = bytes_[result].times(2);
    } else if (isOperator(node, {"linear", "matmul", "mm", "bmm", "einsum", "addmm", "baddbmm"})) {
        addProduct(cost, node, result);
    } else if (name.starts_with("conv") && reads.size() > 1) {
        addConvolution(cost, node, result);
    } else if (name == "scaled_dot_product_attention" && reads.size() > 2) {
        addAttention(cost, node, result);
    } else if (isOperator(node, {"lstm", "gru", "rnn_tanh", "rnn_relu"})) {
        addRecurrence(cost, node, result);
    } else if (!needsNoScratch(node) && !writesInPlace(node)) {
        // Many operators are made of others, with one result between them, perhaps in float32.
        cost.scratch += bytesOfAll(results).times(cost.isHalf ? 2 : 1);
        if (cost.isHalf) cost.scratch += bytes_[reads.front()].times(2);
    }
    return cost;
}

Amount NodeCosts::copiesOfOperands(const GraphNode& node, const DType& result) const {
    Amount copies;
    for (const ValueId id : node.reads()) {
        const GraphValue& value = graph_.values[id];
        const bool converts = value.dtype != result && !isOperator(node, {"to", "_to_copy", "type_as"});
        if (value.isTensor && (converts || (!value.isContiguous && !needsNoScratch(node))))
            copies += product(id, 0, std::max(value.dtype.bits, result.bits) / 8.0, {});
    }
    return copies;
}

void NodeCosts::addProduct(Cost& cost, const GraphNode& node, ValueId result) const {
    const std::vector<ValueId> reads = node.reads();
    const ValueId left = reads[isOperator(node, {"addmm", "baddbmm"}) && reads.size() > 1 ? 1 : 0];
    cost.operations = product(result, 0, 2, {sizeFromEnd(left, 0)});
    // These may broadcast or permute an operand; and sums in 16 bits are made in 32.
    if (isOperator(node, {"matmul", "einsum"})) cost.scratch = bytesOfAll(reads);
    if (cost.isHalf) cost.scratch += bytes_[result].times(2);
}

void NodeCosts::addConvolution(Cost& cost, const GraphNode& node, ValueId result) const {
    const std::vector<ValueId> reads = node.reads();
    const ValueId input = reads[0];
    const std::vector<SizeExpression>& kernel = sizes_[reads[1]];
    if (kernel.size() < 3 || sizes_[result].size() != kernel.size()) return;
    const std::vector<SizeExpression> perChannel(kernel.begin() + 1, kernel.end());
    const bool isTransposed = node.operatorName().find("transpose") != std::string_view::npos;
    cost.operations = product(isTransposed ? input : result, 0, 2, perChannel);
    // oneDNN reorders all three, with channels in whole blocks of 16.
    for (const ValueId id : {input, reads[1], result}) {
        const auto channels = static_cast<double>(
            std::max<int64_t>(sizes_[id].size() > 1 ? sizes_[id][1].constant().value_or(16) : 16, 1));
        const bool isBlocked = id != reads[1] || channels > 1;
        cost.scratch += bytes_[id].times(isBlocked ? std::ceil(channels / 16) * 16 / channels : 1);
    }
    // One small sample, or any batch in 16 bits, may go by way of its patches written out.
    double elements = 1;
    for (size_t axis = 1; axis < sizes_[input].size(); ++axis)
        elements *= static_cast<double>(graph_.exampleSize(graph_.values[input].sizes[axis]));
    constexpr double mostForPatches = 20480;
    if (elements > mostForPatches && !cost.isHalf) return;
    std::vector<SizeExpression> patches = sizes_[isTransposed ? input : result];
    if (patches.size() > 1) patches.erase(patches.begin() + (cost.isHalf ? 1 : 0), patches.begin() + 2);
    patches.insert(patches.end(), perChannel.begin(), perChannel.end());
    cost.scratch.raiseTo(Amount(graph_.values[result].dtype.bits / 8.0, patches));
}

void NodeCosts::addAttention(Cost& cost, const GraphNode& node, ValueId result) const {
    // Two products, at the share of the matrix rate that attention reaches.
    constexpr double operationsPerPair = 4 / 0.4;
    const std::vector<ValueId> reads = node.reads();
    const SizeExpression keys = sizeFromEnd(reads[1], 1);
    cost.operations = product(result, 0, operationsPerPair, {keys});
    // The mask as numbers, and each query's sum.
    cost.scratch = product(result, 1, 4, {}) + bytes_[result];
    if (reads.size() > 3) cost.scratch += product(reads[3], 0, 5, {});
    // The fused kernels take four dimensions and one head size. Otherwise scores are written out, in float32.
    if (sizes_[result].size() != 4 || sizeFromEnd(reads[0], 0).text() != sizeFromEnd(result, 0).text())
        cost.scratch += product(result, 1, 3 * 4, {keys}) + bytesOfAll(reads).times(3);
}

void NodeCosts::addRecurrence(Cost& cost, const GraphNode& node, ValueId result) const {
    // Every position's gates, before and after their activations.
    constexpr double gates = 8;
    cost.scratch += bytes_[result].times(gates) + bytesOfAll(node.reads());
    for (const ValueId id : node.reads()) {
        if (sizes_[id].size() == 2) cost.operations += product(result, 1, 2, sizes_[id]);
    }
}

}  // namespace layerlane
