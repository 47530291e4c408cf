#include "core/graph/call_demands.h"

#include <algorithm>
#include <unordered_map>

#include "core/graph/operator_traits.h"
#include "core/plan/cost/working_memory.h"

namespace layerlane {
namespace {

/// The memory that a call's tensors hold, where a view keeps what it looks into alive.
class LiveTensors {
public:
    const Amount& bytes() const { return bytes_; }

    void add(ValueId id, const Amount& own, std::optional<ValueId> base) {
        if (base && !tensors_.contains(*base)) base.reset();
        if (base) ++tensors_.at(*base).holders;
        tensors_[id] = {own, base};
        bytes_ += own;
    }

    /// Those that it does not know are the caller's.
    void release(ValueId id) {
        for (auto found = tensors_.find(id); found != tensors_.end() && --found->second.holders == 0;) {
            const Tensor gone = std::move(found->second);
            tensors_.erase(found);
            bytes_ -= gone.own;
            found = gone.base ? tensors_.find(*gone.base) : tensors_.end();
        }
    }

private:
    struct Tensor {
        Amount own;
        std::optional<ValueId> base;
        int64_t holders = 1;
    };

    std::unordered_map<ValueId, Tensor> tensors_;
    Amount bytes_;
};

class CallRecorder {
public:
    CallRecorder(const ModuleGraph& graph, const NodeCosts& costs)
        : graph_(graph), costs_(costs), origins_(graph.graph.values.size()) {
        for (size_t index = 0; index < graph.graph.nodes.size(); ++index) {
            const GraphNode& node = graph.graph.nodes[index];
            const Sharing sharing = sharingOf(node, graph.graph);
            const bool allocates = sharing != Sharing::Always && node.kind != GraphNode::Kind::ExtendCache;
            for (const ValueId id : node.results())
                origins_[id] = {index, allocates ? costs.bytesOf(id) : Amount(),
                                sharing != Sharing::Never ? node.input(0) : std::nullopt};
        }
    }

    RecordedCall record(const GraphCall& call) const {
        RecordedCall recorded;
        LiveTensors live;
        for (const ValueId id : call.inputs) recorded.input += costs_.bytesOf(id);
        for (const ValueId id : call.outputs) recorded.output += costs_.bytesOf(id);
        for (const GraphCall::Step& step : call.steps) {
            if (step.isCall) {
                addCall(recorded, live, call, graph_.calls[step.index]);
            } else {
                addNode(recorded, live, graph_.modules[call.module], graph_.graph.nodes[step.index]);
            }
            for (const ValueId id : step.frees) live.release(id);
        }
        Amount copies;
        for (const ValueId id : call.lentOutputs) copies += costs_.bytesOf(id);
        // The root leaves what it is given as it was.
        Amount inputs;
        for (const size_t position : call.changedInputs) inputs += costs_.bytesOf(call.inputs[position]);
        recorded.working.raiseTo(live.bytes() + copies);
        if (&call != graph_.calls.data()) return recorded;
        recorded.working += inputs;
        for (RecordedCall::Inner& inner : recorded.inner) inner.held += inputs;
        return recorded;
    }

private:
    struct Origin {
        std::optional<size_t> node;
        Amount allocated;
        std::optional<ValueId> base;
    };

    void addCall(RecordedCall& recorded, LiveTensors& live, const GraphCall& caller,
                 const GraphCall& callee) const {
        recorded.inner.push_back({static_cast<int64_t>(callee.module) - static_cast<int64_t>(caller.module),
                                  callee.number, live.bytes()});
        for (const ValueId id : callee.outputs) {
            // From another device it comes as a copy, and from this one with all that it is a view of.
            Amount kept;
            std::optional<ValueId> base = id;
            for (; base && origins_[*base].node >= callee.firstNode; base = origins_[*base].base)
                kept += origins_[*base].allocated;
            kept.raiseTo(costs_.bytesOf(id));
            live.add(id, kept, base);
        }
        recorded.working.raiseTo(live.bytes());
    }

    void addNode(RecordedCall& recorded, LiveTensors& live, const GraphModule& module,
                 const GraphNode& node) const {
        const std::vector<ValueId> results = node.results();
        for (const ValueId id : results) live.add(id, origins_[id].allocated, origins_[id].base);
        const NodeCosts::Cost cost = costs_.of(node);
        recorded.working.raiseTo(live.bytes() + cost.scratch);
        if (graph_.usesMatrix(module, node)) {
            recorded.rows += costs_.countOf(results.front(), 1);
            return;
        }
        (cost.isHalf ? recorded.halfOperations : recorded.operations) += cost.operations;
        recorded.traffic += cost.traffic;
    }

    const ModuleGraph& graph_;
    const NodeCosts& costs_;
    std::vector<Origin> origins_;
};

void addOwnNodes(ModuleDemands& demands, const ModuleGraph& graph, const GraphCall& call) {
    for (const GraphCall::Step& step : call.steps) {
        if (step.isCall) continue;
        const GraphNode& node = graph.graph.nodes[step.index];
        // A view costs the host a fraction of what a kernel does.
        const bool isKernel = !node.operatorName().empty() &&
                              (sharingOf(node, graph.graph) != Sharing::Always || writesInPlace(node));
        demands.operators += isKernel ? 1 : 0;
        if (node.kind != GraphNode::Kind::ExtendCache) continue;
        const GraphValue& cached =
            graph.graph.values[graph.graph.cached.at(node.inputs.front().second.integer)];
        demands.cacheBytesPerToken +=
            boundedProduct(cached.dtype.bits / 8, cached.sizes[1].constant().value_or(0),
                           cached.sizes[3].constant().value_or(0));
    }
}

}  // namespace

std::vector<ModuleDemands> demandsOfModules(const ModuleGraph& graph, const NodeCosts& costs) {
    const CallRecorder recorder(graph, costs);
    std::unordered_map<std::string, std::shared_ptr<const RecordedDemands>> kinds;
    std::vector<ModuleDemands> all;
    for (const GraphModule& module : graph.modules) {
        ModuleDemands& demands = all.emplace_back();
        RecordedDemands recorded;
        for (const size_t call : module.calls) {
            recorded.calls.push_back(recorder.record(graph.calls[call]));
            addOwnNodes(demands, graph, graph.calls[call]);
        }
        auto& kind = kinds[dumpJson(recorded.toJson())];
        if (!kind) kind = std::make_shared<const RecordedDemands>(std::move(recorded));
        demands.recorded = kind;

        demands.takesRows = module.matrix != GraphModule::Matrix::None;
        demands.gathersRows = module.matrix == GraphModule::Matrix::LookedUp;
        // The CPU's kernels rearrange each row of input in float32.
        if (module.matrix == GraphModule::Matrix::Multiplied)
            demands.cpuWorkingBytes = 4 * graph.graph.weights[module.weights.front().weight].shape[1];
    }
    return all;
}

}  // namespace layerlane
