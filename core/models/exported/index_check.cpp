#include "core/models/exported/index_check.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/base/module_path.h"
#include "core/base/strings.h"
#include "core/graph/operator_traits.h"

namespace layerlane {
namespace {

using IndexUses = std::vector<IndexCheck::Use>;

/// Its kind is None if the node has no such argument.
const Operand& argumentNamed(const GraphNode& node, std::string_view name) {
    static const Operand none;
    const auto found =
        std::ranges::find_if(node.inputs, [&](const auto& input) { return input.first == name; });
    return found == node.inputs.end() ? none : found->second;
}

std::optional<int64_t> integerNamed(const GraphNode& node, std::string_view name) {
    const Operand& operand = argumentNamed(node, name);
    return operand.kind == Operand::Kind::Integer ? std::optional(operand.integer) : std::nullopt;
}

/// As in table[:, rows, columns], where a mask spans as many axes as it has.
IndexUses usesOfSubscripts(const Graph& graph, ValueId table, const Operand& subscripts) {
    IndexUses uses;
    int64_t axis = 0;
    for (const Operand& subscript : subscripts.items) {
        const auto id = subscript.value();
        if (id && (graph.values[*id].dtype.name == "bool" || graph.values[*id].dtype.name == "uint8")) {
            axis += std::ssize(graph.values[*id].sizes);
            continue;
        }
        if (id) uses.push_back({*id, table, axis, true});
        ++axis;
    }
    return uses;
}

IndexUses indexUsesOf(const Graph& graph, const GraphNode& node) {
    const auto table = node.input(0);
    if (!table) return {};
    const auto usesOf = [&](const char* argument, IndexCheck::Use use) {
        const auto indices = argumentNamed(node, argument).value();
        use.indices = indices.value_or(0);
        use.table = *table;
        return indices ? IndexUses{use} : IndexUses();
    };
    const std::optional<int64_t> axis = integerNamed(node, "dim");
    if (isOperator(node, {"embedding", "embedding_bag"})) return usesOf("indices", {.axis = 0});
    if (isOperator(node, {"index", "index_put", "index_put_"}))
        return usesOfSubscripts(graph, *table, argumentNamed(node, "indices"));
    if (isOperator(node, {"gather", "index_select", "index_add", "index_add_", "index_copy", "index_copy_",
                          "index_reduce", "index_reduce_", "scatter", "scatter_", "scatter_add",
                          "scatter_add_", "scatter_reduce", "scatter_reduce_"}))
        return usesOf("index", {.axis = axis});
    if (isOperator(node, {"index_fill", "index_fill_", "take", "put", "put_"}))
        return usesOf("index", {.axis = axis, .countsFromEnd = true});
    if (isOperator(node, {"take_along_dim"})) return usesOf("indices", {.axis = axis, .countsFromEnd = true});
    if (isOperator(node, {"one_hot"})) {
        const int64_t classes = integerNamed(node, "num_classes").value_or(-1);
        return usesOf("self", {.count = classes < 0 ? INT64_MAX : classes});
    }
    if (!isOperator(node, {"cross_entropy_loss", "nll_loss", "nll_loss_nd", "nll_loss_forward"})) return {};
    return usesOf("target", {.axis = graph.values[*table].sizes.size() > 1 ? 1 : 0,
                             .ignored = integerNamed(node, "ignore_index").value_or(-100)});
}

/// Marks what a ranking gives, such as a router's choice of experts, and what is made of that alone. No input
/// can put those out of range, and looking at them would make the host wait for the card in every layer.
std::vector<bool> findRankedValues(const Graph& graph) {
    std::vector<bool> isRanked(graph.values.size());
    for (const GraphNode& node : graph.nodes) {
        std::vector<ValueId> tensors = node.reads();
        std::erase_if(tensors, [&](ValueId id) { return !graph.values[id].isTensor; });
        const bool ranks = isOperator(node, {"argmax", "argmin", "argsort", "sort", "topk"});
        const bool passesOn =
            !tensors.empty() && std::ranges::all_of(tensors, [&](ValueId id) { return isRanked[id]; });
        const std::vector<ValueId> results = node.results();
        // sort and topk give the values first, and their places last.
        if (ranks && !results.empty()) isRanked[results.back()] = true;
        for (const ValueId id : results) isRanked[id] = isRanked[id] || passesOn;
    }
    return isRanked;
}

}  // namespace

IndexCheck::IndexCheck(const Graph& graph) : graph_(graph) {
    const std::vector<bool> isRanked = findRankedValues(graph);
    for (const GraphNode& node : graph.nodes)
        std::erase_if(uses_.emplace_back(indexUsesOf(graph, node)),
                      [&](const Use& use) { return isRanked[use.indices]; });
}

std::optional<int64_t> IndexCheck::countOf(const Use& use, const GraphValues& values) const {
    if (use.count) return use.count;
    const c10::IValue& table = values[use.table];
    if (!use.axis) return table.isTensor() ? std::optional(table.toTensor().numel()) : std::nullopt;
    const std::vector<SizeExpression>& sizes = graph_.values[use.table].sizes;
    const int64_t axis = *use.axis < 0 ? *use.axis + std::ssize(sizes) : *use.axis;
    if (axis < 0 || axis >= std::ssize(sizes)) return std::nullopt;
    // An embedding's table is not among the values, since only its rows are read.
    return table.isTensor() ? table.toTensor().size(axis) : sizes[axis].constant();
}

void IndexCheck::require(size_t node, const GraphValues& values) const {
    for (const Use& use : uses_[node]) {
        const std::optional<int64_t> count = countOf(use, values);
        if (!count || !values[use.indices].isTensor()) continue;
        at::Tensor indices = values[use.indices].toTensor();
        if (indices.numel() == 0 || !c10::isIntegralType(indices.scalar_type(), /*includeBool=*/false))
            continue;
        if (use.ignored) indices = indices.masked_fill(indices.eq(*use.ignored), 0);
        const int64_t least = use.countsFromEnd ? -*count : 0;
        for (const auto index : {indices.min().item<int64_t>(), indices.max().item<int64_t>()}) {
            if (index >= least && index < *count) continue;
            throw InputError(concat("The operator ", inQuotes(graph_.nodes[node].target), " in ",
                                    describePath(graph_.moduleOf(graph_.nodes[node])), " is given the index ",
                                    index, ", but takes ", least, " to ", *count - 1,
                                    ". Check the token ids and other whole numbers among the inputs."));
        }
    }
}

}  // namespace layerlane
