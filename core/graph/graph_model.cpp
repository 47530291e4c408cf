#include "core/graph/graph_model.h"

#include <algorithm>

#include "core/base/module_path.h"
#include "core/base/strings.h"
#include "core/base/tile_sizes.h"
#include "core/graph/call_demands.h"
#include "core/graph/decoder_graph.h"
#include "core/graph/graph_weights.h"
#include "core/graph/input_sizes.h"
#include "core/graph/node_homes.h"
#include "core/graph/operator_traits.h"

namespace layerlane {
namespace {

/// For a size that depends on a tensor's contents, and has no bound.
constexpr int64_t guessedSize = 4096;

std::map<std::string, SizeExpression> meaningsOfSymbols(const Graph& graph, ModelSummary& summary) {
    std::map<std::string, SizeExpression> meanings;
    if (generates(summary.task)) {
        meanings = decoderSymbols(graph);
    } else {
        for (const std::string& name : batchSymbolsOf(graph))
            meanings.emplace(
                name, SizeExpression::greater(SizeExpression::symbol(run_symbol::batch),
                                              SizeExpression::symbol(name, leastBatchOf(graph, name))));
    }
    std::set<std::string> inShapes;
    for (const GraphValue& value : graph.values) {
        for (const SizeExpression& size : value.sizes) inShapes.merge(size.symbols());
    }
    bool guesses = false;
    for (const std::string& name : inShapes) {
        const GraphSymbol& symbol = graph.symbols.at(name);
        const bool isBounded = symbol.most <= RunShape::mostTokens;
        guesses = guesses || (!symbol.example && !isBounded);
        meanings.emplace(name, SizeExpression::symbol(
                                   name, symbol.example.value_or(isBounded ? symbol.most : guessedSize)));
    }
    if (guesses)
        summary.unknowns.push_back(
            concat("Some of its sizes depend on what tensors hold, and are planned as ", guessedSize, "."));
    return meanings;
}

/// That of most of its weights' bytes.
std::string mainDType(const Graph& graph) {
    std::map<std::string_view, double> bytes{{"float32", 0}};
    for (const GraphWeight& weight : graph.weights) {
        const DType& dtype = graph.values[weight.value].dtype;
        if (dtype.isWideFloat() && !staysWithUsers(weight))
            bytes[dtype.name] += static_cast<double>(weight.bytes);
    }
    return std::string(
        std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; })->first);
}

Outline outlineOfGraph(const ModuleGraph& graph, std::vector<ModuleDemands> demands) {
    std::vector<OutlineModule> modules;
    std::map<size_t, std::string> storages;
    for (const GraphModule& module : graph.modules) {
        OutlineModule entry{module.path, module.className, module.role, std::move(demands[modules.size()])};
        for (const GraphModule::Slot& slot : module.weights) {
            const GraphWeight& weight = graph.graph.weights[slot.weight];
            if (staysWithUsers(weight)) {
                entry.scratchBytes += weight.bytes;
                continue;
            }
            const std::string name = joinPath(module.path, slot.name);
            entry.tensors.push_back(
                {name, weight.shape, std::string(graph.graph.values[weight.value].dtype.name), weight.bytes,
                 storages.try_emplace(weight.group, name).first->second,
                 weight.kind == GraphWeight::Kind::Parameter, weight.location ? weight.location->bytes : 0});
        }
        modules.push_back(std::move(entry));
    }
    return Outline(std::move(modules), Naming::Exported);
}

bool isMarkedAsDecoder(const JsonView& notes) {
    return notes["task"].textOr("") == nameOf(Task::ContinueText);
}

ModuleGraph intoModules(Graph graph, const JsonView& notes) {
    for (const JsonView& sizes : notes["checked_small_sizes"].elements()) {
        SymbolValues& checked = graph.checkedSmallSizes.emplace_back();
        for (const JsonView& size : sizes.members()) checked[size.key()] = size.integer(0, 1);
    }
    settleWeights(graph);
    if (isMarkedAsDecoder(notes)) useCache(graph);
    return ModuleGraph(std::move(graph));
}

ModelSummary summariseGraph(const ModuleGraph& modules, const JsonView& notes) {
    const Graph& graph = modules.graph;
    ModelSummary summary{.modelType = notes["model_type"].textOr(""),
                         .dtype = mainDType(graph),
                         .positionLimit = 1,
                         .format = graphFormat,
                         .task = isMarkedAsDecoder(notes) ? Task::ContinueText : Task::RunGraph,
                         .whyItCannotFuse = "An exported graph cannot be fused. Run it as it is."};
    std::vector<ModuleDemands> demands =
        demandsOfModules(modules, NodeCosts(graph, meaningsOfSymbols(graph, summary)));
    if (generates(summary.task)) {
        summary.vocabulary = graph.values[graph.outputs.front().value].sizes.back().constant().value_or(0);
        summary.positionLimit =
            std::min(notes["position_limit"].integerOr(RunShape::mostTokens, 1), RunShape::mostTokens);
    } else {
        // The CPU's attention has a workspace, which grows with the positions up to a point.
        const bool attends = std::ranges::any_of(graph.nodes, [](const GraphNode& node) {
            return isOperator(node, {"scaled_dot_product_attention"});
        });
        demands.front().calls = {.positions = attends ? maskedQueries : 1, .repeats = false};
        for (const NamedValue& input : graph.inputs) summary.inputs.push_back(describeInput(graph, input));
    }
    if (std::ranges::any_of(graph.nodes, &isInTraining))
        summary.unknowns.emplace_back(
            "It was exported in training mode, so no two runs need agree. Call eval() before exporting it.");
    summary.outline = outlineOfGraph(modules, std::move(demands));
    return summary;
}

}  // namespace

GraphModel::GraphModel(Graph graph, const JsonView& notes, const std::string& whyNoWeights)
    : modules(intoModules(std::move(graph), notes)), summary(summariseGraph(modules, notes)) {
    const GraphWeight* missing = firstMissingWeight(modules.graph);
    if (!modules.graph.obstacle.empty()) {
        summary.whyItCannotRun = describeGraphObstacle(modules.graph.obstacle);
    } else if (missing != nullptr) {
        const bool isConstant = missing->kind == GraphWeight::Kind::Constant;
        summary.whyItCannotRun =
            describeGraphObstacle(concat("It was exported without the values of ", inQuotes(missing->name),
                                         isConstant ? ", which no checkpoint holds. Export it with "
                                                      "layerlane_export.py, and not on the meta device."
                                                    : ", and " + whyNoWeights));
    }
}

TensorIndex GraphModel::tensors() const {
    TensorIndex index;
    for (const GraphModule& module : modules.modules) {
        for (const GraphModule::Slot& slot : module.weights) {
            const GraphWeight& weight = modules.graph.weights[slot.weight];
            if (weight.location && !staysWithUsers(weight))
                index.emplace(joinPath(module.path, slot.name), *weight.location);
        }
    }
    return index;
}

std::string describeGraphObstacle(const std::string& reason) {
    return "The graph can be inspected and planned but not run. " + reason;
}

}  // namespace layerlane
