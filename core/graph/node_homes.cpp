#include "core/graph/node_homes.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/base/module_path.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/graph/operator_traits.h"

namespace layerlane {
namespace {

bool isListPosition(std::string_view segment) {
    return !segment.empty() && segment.find_first_not_of("0123456789") == std::string_view::npos;
}

class HomeFinder {
public:
    HomeFinder(Graph& graph, const std::vector<std::string>& owners) : graph_(graph), owners_(owners) {
        for (size_t index = 0; index < graph.weights.size(); ++index) {
            if (!staysWithUsers(graph.weights[index])) weightOf_[graph.weights[index].value] = index;
        }
    }

    void run() {
        for (NamedValue& output : graph_.outputs) {
            const bool isWeight = std::ranges::count(graph_.weights, output.value, &GraphWeight::value) > 0;
            if (!isWeight) continue;
            graph_.nodes.push_back(copyOf(output.value, {}));
            output.value = graph_.values.size() - 1;
        }
        placeLooseNodes();
        for (GraphNode& node : std::exchange(graph_.nodes, {})) place(std::move(node));
    }

private:
    size_t addStack(std::vector<StackFrame> frames) {
        graph_.stacks.push_back(std::move(frames));
        return graph_.stacks.size() - 1;
    }

    bool isAnchored(const GraphNode& node) const {
        return node.stack && (writesInPlace(node) || std::ranges::any_of(node.results(), [&](ValueId id) {
                                  return graph_.values[id].isTensor;
                              }));
    }

    /// Export moves arithmetic on sizes about, so that goes with whatever is under way around it.
    void placeLooseNodes() {
        std::vector<GraphNode>& nodes = graph_.nodes;
        for (size_t first = 0; first < nodes.size(); ++first) {
            size_t end = first;
            while (end < nodes.size() && !isAnchored(nodes[end])) ++end;
            if (end == first) continue;
            std::vector<StackFrame> shared;
            if (first > 0 && end < nodes.size()) {
                shared = stackOf(nodes[first - 1]);
                shared.erase(
                    std::ranges::mismatch(shared, stackOf(nodes[end]), {}, &StackFrame::key, &StackFrame::key)
                        .in1,
                    shared.end());
            }
            for (const size_t stack = addStack(std::move(shared)); first < end; ++first)
                nodes[first].stack = stack;
        }
    }

    const std::vector<StackFrame>& stackOf(const GraphNode& node) const {
        return graph_.stacks[node.stack.value_or(0)];
    }

    void moveInto(GraphNode& node, const std::string& owner) {
        std::vector<StackFrame> frames = stackOf(node);
        frames.push_back({"for its weights " + owner, owner, ""});
        node.stack = addStack(std::move(frames));
    }

    /// Its result is the graph's last value.
    GraphNode copyOf(ValueId weight, const GraphNode& user) {
        graph_.values.push_back(graph_.values[weight]);
        return {.target = "aten.clone.default",
                .inputs = {{"self", Operand::of(weight)}},
                .outputs = {Operand::of(graph_.values.size() - 1)},
                .stack = user.stack,
                .onlyIf = user.onlyIf};
    }

    void place(GraphNode node) {
        const std::string caller = graph_.moduleOf(node);
        const std::vector<ValueId> reads = node.reads();
        std::set<size_t> weights;
        for (const ValueId id : reads) {
            if (const auto weight = weightOf_.find(id); weight != weightOf_.end())
                weights.insert(weight->second);
        }

        std::string host = caller;
        if (!weights.empty()) {
            host = owners_[std::ranges::max(weights, {}, [&](size_t index) {
                return std::pair(owners_[index] == caller, graph_.weights[index].bytes);
            })];
        } else if (lentView_ && std::ranges::count(reads, *lentView_) > 0 && node.stack == lentTo_) {
            // As in `x @ embedding.weight.T`, which would otherwise take a copy of the matrix.
            host = graph_.moduleOf(graph_.nodes.back());
        }
        const bool followsView = weights.empty() && host != caller;

        for (const size_t index : weights) {
            if (owners_[index] == host) continue;
            GraphNode copy = copyOf(graph_.weights[index].value, node);
            moveInto(copy, owners_[index]);
            node.replaceRead(graph_.weights[index].value, graph_.values.size() - 1);
            graph_.nodes.push_back(std::move(copy));
        }
        const bool isView = host != caller && sharingOf(node, graph_) == Sharing::Always &&
                            !writesInPlace(node) &&
                            (followsView ? node.input(0) == lentView_ : weightOf_.contains(reads.front()));
        lentView_ = isView ? std::optional(node.results().front()) : std::nullopt;
        lentTo_ = node.stack;
        if (host != caller) moveInto(node, host);
        graph_.nodes.push_back(std::move(node));
    }

    Graph& graph_;
    const std::vector<std::string>& owners_;
    std::unordered_map<ValueId, size_t> weightOf_;
    /// The last node's result, if that is a view of another module's weight; and the stack that it came from.
    std::optional<ValueId> lentView_;
    std::optional<size_t> lentTo_;
};

}  // namespace

bool staysWithUsers(const GraphWeight& weight) {
    return weight.kind == GraphWeight::Kind::Constant && weight.bytes <= mebibyte;
}

std::vector<std::string> ownersOfWeights(const Graph& graph) {
    // The root, and whatever is above a list and not in one.
    std::set<std::string> containers;
    for (const GraphWeight& weight : graph.weights) {
        if (staysWithUsers(weight) || parentPath(weight.name).empty()) continue;
        containers.insert("");
        const std::vector<std::string> segments = split(parentPath(weight.name), '.');
        const auto position = std::ranges::find_if(segments, &isListPosition);
        std::string path;
        for (auto segment = segments.begin(); position != segments.end() && segment != position; ++segment)
            containers.insert(path = joinPath(path, *segment));
    }
    std::vector<std::string> owners;
    owners.reserve(graph.weights.size());
    for (const GraphWeight& weight : graph.weights) {
        const std::string parent(parentPath(weight.name));
        owners.push_back(containers.contains(parent) ? weight.name : parent);
    }
    return owners;
}

void giveNodesHomes(Graph& graph, const std::vector<std::string>& owners) {
    HomeFinder(graph, owners).run();
}

}  // namespace layerlane
