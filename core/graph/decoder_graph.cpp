#include "core/graph/decoder_graph.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/graph/operator_traits.h"
#include "core/plan/model/recorded_demands.h"

namespace layerlane {
namespace {

constexpr size_t cacheRank = 4;

[[noreturn]] void refuseAsDecoder(const Graph& graph, const std::string& reason) {
    throw InputError(concat(graph.source, " is marked as a language model with a cache, but ", reason,
                            ". Export it again, with --no-generate if need be."));
}

void checkDecoderSignature(const Graph& graph) {
    for (size_t index = 0; index < decoderInputs.size(); ++index) {
        const bool isThere =
            index < graph.inputs.size() && graph.inputs[index].name == decoderInputs.at(index);
        if (!isThere || graph.values[graph.inputs[index].value].sizes.size() !=
                            (index + 1 < decoderInputs.size() ? 2U : 1U))
            refuseAsDecoder(graph, concat("it does not take ", decoderInputs.at(index)));
    }
    const GraphValue* logits = graph.outputs.empty() ? nullptr : &graph.values[graph.outputs.front().value];
    if (logits == nullptr || logits->sizes.size() != 3 || logits->sizes.back().constant().value_or(0) == 0)
        refuseAsDecoder(graph, "it gives no logits");
    if (graph.values[graph.inputs.front().value].sizes.back().constant())
        refuseAsDecoder(graph, "its number of tokens is fixed");
}

/// Whether it joins an earlier tensor and a fresh one along the tokens.
bool isAppending(const GraphNode& node, ValueId earlier) {
    if (node.target != "aten.cat.default" || node.inputs.size() != 2 || node.results().size() != 1)
        return false;
    const std::vector<Operand>& parts = node.inputs[0].second.items;
    const int64_t axis = node.inputs[1].second.integer;
    return parts.size() == 2 && parts[0].value() == earlier && parts[1].value() &&
           parts[1].value() != earlier && (axis == 2 || axis == -2);
}

}  // namespace

void useCache(Graph& graph) {
    checkDecoderSignature(graph);
    std::unordered_map<ValueId, int64_t> numbers;
    for (size_t index = decoderInputs.size(); index < graph.inputs.size(); ++index) {
        const ValueId id = graph.inputs[index].value;
        const std::vector<SizeExpression>& sizes = graph.values[id].sizes;
        if (sizes.size() != cacheRank || !sizes[1].constant() || !sizes[3].constant())
            refuseAsDecoder(graph, concat(inQuotes(graph.inputs[index].name), " is not keys or values"));
        numbers[id] = std::ssize(graph.cached);
        graph.cached.push_back(id);
    }
    graph.inputs.resize(decoderInputs.size());
    graph.outputs.resize(1);

    std::vector<bool> isExtended(graph.cached.size());
    for (GraphNode& node : graph.nodes) {
        if (isOperator(node, {"sym_size", "sym_numel"})) continue;
        for (const ValueId id : node.reads()) {
            const auto number = numbers.find(id);
            if (number == numbers.end()) continue;
            if (!isAppending(node, id) || isExtended[number->second])
                refuseAsDecoder(graph, "it does more with the cache than append to it");
            isExtended[number->second] = true;
            node.kind = GraphNode::Kind::ExtendCache;
            node.inputs = {{"", {Operand::Kind::Integer, number->second}},
                           {"", node.inputs[0].second.items[1]}};
            graph.values[node.results().front()].isContiguous = false;
        }
    }
}

std::map<std::string, SizeExpression> decoderSymbols(const Graph& graph) {
    const SizeExpression batch = SizeExpression::symbol(run_symbol::batch);
    const SizeExpression tokens = SizeExpression::symbol(run_symbol::tokens);
    const SizeExpression past = SizeExpression::symbol(run_symbol::past);
    std::map<std::string, SizeExpression> meanings;
    const auto mean = [&](ValueId id, size_t axis, const SizeExpression& meaning) {
        meanings.emplace(graph.values[id].sizes[axis].symbolName(), meaning);
    };
    for (const ValueId id : graph.cached) {
        mean(id, 0, batch);
        mean(id, 2, past);
    }
    for (size_t index = 0; index < 3; ++index) {
        mean(graph.inputs[index].value, 0, batch);
        mean(graph.inputs[index].value, 1, index == 1 ? SizeExpression::sum(past, tokens) : tokens);
    }
    mean(graph.inputs[3].value, 0, SizeExpression::symbol(run_symbol::kept));
    return meanings;
}

}  // namespace layerlane
