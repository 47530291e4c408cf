#include "core/graph/module_graph.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/base/strings.h"
#include "core/checkpoint/limits.h"
#include "core/graph/node_homes.h"
#include "core/graph/operator_traits.h"
#include "core/graph/shared_writes.h"

namespace layerlane {
namespace {

/// The modules that stacks and weights name, and those between.
class TreeBuilder {
public:
    TreeBuilder(const Graph& graph, const std::vector<std::string>& owners) : graph_(graph) {
        branches_[""] = {graph.rootClass, true};
        for (const GraphNode& node : graph.nodes) {
            for (const StackFrame& frame : graph.stacks[node.stack.value_or(0)]) {
                Branch& branch = branchAt(frame.path);
                branch.isCalled = true;
                if (branch.className.empty()) branch.className = frame.className;
            }
        }
        for (size_t index = 0; index < graph.weights.size(); ++index) {
            const GraphWeight& weight = graph.weights[index];
            if (staysWithUsers(weight)) continue;
            Branch& owner = branchAt(owners[index]);
            const bool standsAlone = owners[index] == weight.name;
            if (standsAlone)
                owner.className = weight.kind == GraphWeight::Kind::Parameter ? "Parameter" : "Buffer";
            owner.weights.push_back({standsAlone ? "data" : std::string(lastSegment(weight.name)), index});
        }
    }

    std::vector<GraphModule> modules() {
        emit("", rootModule);
        return std::move(modules_);
    }

private:
    struct Branch {
        std::string className;
        bool isCalled = false;
        std::vector<std::string> children;
        std::vector<GraphModule::Slot> weights;
    };

    Branch& branchAt(const std::string& path) {
        if (const auto known = branches_.find(path); known != branches_.end()) return known->second;
        if (lastSegment(path).empty() || path.front() == '.' || path.size() > checkpoint_limit::nameBytes ||
            std::ranges::count(path, '.') >= checkpoint_limit::nesting)
            throw InputError(concat(graph_.source, " is damaged: ", inQuotes(path),
                                    " is no module's name. Export it again."));
        branchAt(std::string(parentPath(path))).children.push_back(path);
        return branches_[path];
    }

    void emit(const std::string& path, ModuleId parent) {
        Branch& branch = branches_[path];
        const bool isNumbered =
            !branch.children.empty() && std::ranges::all_of(branch.children, [](const std::string& child) {
                return parseInteger(lastSegment(child)).has_value();
            });
        if (isNumbered)
            std::ranges::sort(branch.children, {},
                              [](const std::string& child) { return parseInteger(lastSegment(child)); });
        const bool isList = !branch.isCalled && branch.weights.empty();
        if (branch.className.empty()) branch.className = isList && isNumbered ? "ModuleList" : "Module";
        const ModuleId id = modules_.size();
        modules_.push_back({path, branch.className, isList ? ModuleRole::List : ModuleRole::Plain, parent,
                            std::move(branch.weights)});
        for (const std::string& child : branch.children) emit(child, id);
    }

    const Graph& graph_;
    std::unordered_map<std::string, Branch> branches_;
    std::vector<GraphModule> modules_;
};

/// Cuts the nodes into calls, and follows the tensors between them.
class CallBuilder {
public:
    explicit CallBuilder(ModuleGraph& result)
        : result_(result),
          graph_(result.graph),
          calls_(result.calls),
          endOfUse_(graph_.values.size()),
          madeBefore_(graph_.values.size()),
          travels_(graph_.values.size()) {
        for (ValueId id = 0; id < graph_.values.size(); ++id) travels_[id] = graph_.values[id].isTensor;
        for (const ValueId id : graph_.cached) travels_[id] = false;
        for (size_t index = 0; index < graph_.weights.size(); ++index) {
            travels_[graph_.weights[index].value] = false;
            weightOf_[graph_.weights[index].value] = index;
        }
        for (size_t index = 0; index < graph_.nodes.size(); ++index) {
            for (const ValueId id : graph_.nodes[index].reads()) endOfUse_[id] = index + 1;
            for (const ValueId id : graph_.nodes[index].results())
                endOfUse_[id] = madeBefore_[id] = index + 1;
        }
        for (const NamedValue& output : graph_.outputs) endOfUse_[output.value] = graph_.nodes.size() + 1;
    }

    void build() {
        cut();
        for (GraphCall& call : calls_) connect(call);
        GraphCall& root = calls_.front();
        root.inputs.clear();
        root.outputs.clear();
        for (const NamedValue& input : graph_.inputs) root.inputs.push_back(input.value);
        for (const NamedValue& output : graph_.outputs) root.outputs.push_back(output.value);
        for (GraphCall& call : calls_) {
            followViews(call);
            findFrees(call);
            adoptConstants(call);
        }
    }

private:
    size_t begin(ModuleId module, size_t node) {
        std::vector<size_t>& own = result_.modules[module].calls;
        calls_.push_back({module, own.size(), node, node});
        return own.emplace_back(calls_.size() - 1);
    }

    void cut() {
        std::unordered_map<std::string_view, ModuleId> ids;
        for (ModuleId id = 0; id < result_.modules.size(); ++id) ids[result_.modules[id].path] = id;
        std::vector<size_t> open{begin(rootModule, 0)};
        const std::vector<StackFrame> none;
        const std::vector<StackFrame>* before = &none;
        for (size_t index = 0; index < graph_.nodes.size(); ++index) {
            const std::vector<StackFrame>& stack = graph_.stacks[graph_.nodes[index].stack.value_or(0)];
            const auto parting =
                std::ranges::mismatch(stack, *before, [](const StackFrame& a, const StackFrame& b) {
                    return a.key == b.key && a.path == b.path;
                }).in1;
            open.resize(1 + (parting - stack.begin()));
            for (auto frame = parting; frame != stack.end(); ++frame) {
                const size_t call = begin(ids.at(frame->path), index);
                calls_[open.back()].steps.push_back({true, call});
                open.push_back(call);
            }
            calls_[open.back()].steps.push_back({false, index});
            for (const size_t call : open) calls_[call].endNode = index + 1;
            before = &stack;
        }
    }

    void connect(GraphCall& call) {
        std::set<ValueId> taken;
        for (size_t index = call.firstNode; index < call.endNode; ++index) {
            const GraphNode& node = graph_.nodes[index];
            call.onlyIf = index == call.firstNode || node.onlyIf == call.onlyIf ? node.onlyIf : std::nullopt;
            for (const ValueId id : node.reads()) {
                if (travels_[id] && madeBefore_[id] <= call.firstNode && taken.insert(id).second)
                    call.inputs.push_back(id);
            }
            for (const ValueId id : node.results()) {
                if (travels_[id] && endOfUse_[id] > call.endNode) call.outputs.push_back(id);
            }
        }
    }

    void followViews(GraphCall& call) {
        // For a view, the input or the weight that it looks into.
        std::unordered_map<ValueId, ValueId> origins;
        const auto originOf = [&](ValueId id) { return origins.contains(id) ? origins.at(id) : id; };
        std::set<ValueId> changed;
        for (size_t index = call.firstNode; index < call.endNode; ++index) {
            const GraphNode& node = graph_.nodes[index];
            const auto base = node.input(0);
            if (!base) continue;
            const ValueId origin = originOf(*base);
            if (writesInPlace(node)) changed.insert(origin);
            if (sharingOf(node, graph_) == Sharing::Never) continue;
            for (const ValueId id : node.results()) origins[id] = origin;
        }
        for (size_t position = 0; position < call.inputs.size(); ++position) {
            if (changed.contains(call.inputs[position])) call.changedInputs.push_back(position);
        }
        for (const ValueId id : changed) {
            if (!weightOf_.contains(id)) continue;
            graph_.noteObstacle(concat("A call changes ", inQuotes(graph_.weights[weightOf_.at(id)].name),
                                       ", which no lane could keep. Export it in eval mode, and with no "
                                       "state that a call changes."));
        }
        for (const ValueId id : call.outputs) {
            const bool isOwn =
                std::ranges::any_of(result_.modules[call.module].weights, [&](const GraphModule::Slot& slot) {
                    return graph_.weights[slot.weight].value == originOf(id) &&
                           !staysWithUsers(graph_.weights[slot.weight]);
                });
            if (isOwn) call.lentOutputs.push_back(id);
        }
    }

    void findFrees(GraphCall& call) const {
        for (GraphCall::Step& step : call.steps) {
            std::vector<ValueId> touched =
                step.isCall ? calls_[step.index].inputs : graph_.nodes[step.index].reads();
            if (!step.isCall)
                std::ranges::copy(graph_.nodes[step.index].results(), std::back_inserter(touched));
            const size_t end = step.isCall ? calls_[step.index].endNode : step.index + 1;
            for (const ValueId id : std::set(touched.begin(), touched.end())) {
                if (travels_[id] && endOfUse_[id] <= end) step.frees.push_back(id);
            }
        }
    }

    void adoptConstants(const GraphCall& call) {
        GraphModule& module = result_.modules[call.module];
        for (const GraphCall::Step& step : call.steps) {
            for (const ValueId id : step.isCall ? std::vector<ValueId>() : graph_.nodes[step.index].reads()) {
                const auto weight = weightOf_.find(id);
                if (weight != weightOf_.end() &&
                    std::ranges::count(module.weights, weight->second, &GraphModule::Slot::weight) == 0)
                    module.weights.push_back(
                        {concat(lastSegment(graph_.weights[weight->second].name), "#", module.weights.size()),
                         weight->second});
            }
        }
    }

    ModuleGraph& result_;
    Graph& graph_;
    std::vector<GraphCall>& calls_;
    /// By value: one past the last node that uses it, and one past the node that makes it.
    std::vector<size_t> endOfUse_;
    std::vector<size_t> madeBefore_;
    /// Whether it is a tensor that calls hand to each other.
    std::vector<bool> travels_;
    std::unordered_map<ValueId, size_t> weightOf_;
};

GraphModule::Matrix useOfMatrix(const GraphNode& node, ValueId matrix) {
    if (std::ranges::count(node.reads(), matrix) != 1 || node.results().size() != 1)
        return GraphModule::Matrix::None;
    if (node.target == "aten.linear.default" && node.input(0) && node.input(1) == matrix)
        return GraphModule::Matrix::Multiplied;
    const bool looksUp = node.target == "aten.embedding.default" && node.input(0) == matrix && node.input(1);
    return looksUp ? GraphModule::Matrix::LookedUp : GraphModule::Matrix::None;
}

/// Such a matrix may be sliced, gathered from, and kept in fewer bits, as a built-in layer's is.
GraphModule::Matrix findMatrix(const ModuleGraph& result, const GraphModule& module) {
    if (module.weights.empty()) return GraphModule::Matrix::None;
    const GraphWeight& weight = result.graph.weights[module.weights.front().weight];
    if (staysWithUsers(weight) || weight.shape.size() != 2 || weight.bytes == 0 ||
        !result.graph.values[weight.value].dtype.isComputeType())
        return GraphModule::Matrix::None;
    std::set<GraphModule::Matrix> uses;
    for (const size_t call : module.calls) {
        for (const GraphCall::Step& step : result.calls[call].steps) {
            if (step.isCall) return GraphModule::Matrix::None;
            const GraphNode& node = result.graph.nodes[step.index];
            if (std::ranges::count(node.reads(), weight.value) > 0)
                uses.insert(useOfMatrix(node, weight.value));
        }
    }
    return uses.size() == 1 ? *uses.begin() : GraphModule::Matrix::None;
}

}  // namespace

ModuleGraph::ModuleGraph(Graph settled) : graph(std::move(settled)) {
    const std::vector<std::string> owners = ownersOfWeights(graph);
    giveNodesHomes(graph, owners);
    modules = TreeBuilder(graph, owners).modules();
    CallBuilder(*this).build();
    markSharedWrites(graph, calls);
    for (GraphModule& module : modules) module.matrix = findMatrix(*this, module);
}

bool ModuleGraph::usesMatrix(const GraphModule& module, const GraphNode& node) const {
    return module.matrix != GraphModule::Matrix::None &&
           useOfMatrix(node, graph.weights[module.weights.front().weight].value) == module.matrix;
}

}  // namespace layerlane
