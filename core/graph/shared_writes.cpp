#include "core/graph/shared_writes.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include "core/graph/operator_traits.h"

namespace layerlane {
namespace {

class SharedMemory {
public:
    explicit SharedMemory(const Graph& graph) : originOf_(graph.values.size()) {
        std::iota(originOf_.begin(), originOf_.end(), 0);
        std::vector<size_t> lastRead(graph.values.size());
        for (size_t index = 0; index < graph.nodes.size(); ++index) {
            for (const ValueId id : graph.nodes[index].reads()) lastRead[id] = index;
        }
        for (const NamedValue& output : graph.outputs) lastRead[output.value] = graph.nodes.size();

        // By origin: the last read of any view that has been made so far.
        std::vector<size_t> lastReadOfViews = lastRead;
        for (size_t index = 0; index < graph.nodes.size(); ++index) {
            const GraphNode& node = graph.nodes[index];
            const auto base = node.input(0);
            if (!base) continue;
            const ValueId origin = originOf_[*base];
            if (writesInPlace(node) && lastReadOfViews[origin] > index) seenWrites_[origin].insert(index);
            if (sharingOf(node, graph) == Sharing::Never) continue;
            for (const ValueId id : node.results()) {
                originOf_[id] = origin;
                lastReadOfViews[origin] = std::max(lastReadOfViews[origin], lastRead[id]);
            }
        }
    }

    ValueId originOf(ValueId id) const { return originOf_[id]; }

    /// Whether one of those nodes writes to it, and an older view is read afterwards.
    bool isWritten(ValueId origin, size_t firstNode, size_t endNode) const {
        const auto writes = seenWrites_.find(origin);
        return writes != seenWrites_.end() &&
               writes->second.lower_bound(firstNode) != writes->second.lower_bound(endNode);
    }

private:
    std::vector<ValueId> originOf_;
    std::unordered_map<ValueId, std::set<size_t>> seenWrites_;
};

}  // namespace

void markSharedWrites(const Graph& graph, std::vector<GraphCall>& calls) {
    const SharedMemory memory(graph);
    for (GraphCall& call : calls) {
        std::set<ValueId> origins;
        for (const ValueId id : call.inputs) {
            const bool isSecondView = !origins.insert(memory.originOf(id)).second;
            if (isSecondView && memory.isWritten(memory.originOf(id), call.firstNode, call.endNode))
                call.staysWithCaller = true;
        }
        for (const ValueId id : call.outputs) {
            const bool isSecondView = !origins.insert(memory.originOf(id)).second;
            if (isSecondView && memory.isWritten(memory.originOf(id), call.endNode, SIZE_MAX))
                call.staysWithCaller = true;
        }
    }
}

}  // namespace layerlane
