#include "core/models/exported/program.h"

#include <set>

#include "core/base/module_path.h"
#include "core/base/strings.h"

namespace layerlane {
namespace {

Operator resolveOperator(const GraphNode& node, const Graph& graph) {
    const bool isTensorOperator = !node.operatorName().empty();
    if (isTensorOperator && !node.obstacle.empty()) throw UnsupportedOperator(node.obstacle);
    try {
        return isTensorOperator ? resolveTensorOperator(node, graph) : resolveSizeOperator(node, graph);
    } catch (const c10::Error& error) {
        throw UnsupportedOperator(concat("cannot take its arguments (", error.what_without_backtrace(), ")"));
    }
}

}  // namespace

Program::Program(GraphModel model) : model_(std::move(model)), indexCheck_(graph()) {
    const std::string obstacle = resolveOperators();
    // Unlike missing weights, that takes a new export to mend, so it is what the user hears of.
    if (!obstacle.empty() && graph().obstacle.empty())
        model_.summary.whyItCannotRun = describeGraphObstacle(obstacle);
}

std::string Program::resolveOperators() {
    std::string first;
    std::set<std::string> unsupported;
    for (const GraphNode& node : graph().nodes) {
        Operator& resolved = operators_.emplace_back();
        try {
            if (node.kind == GraphNode::Kind::Operator) resolved = resolveOperator(node, graph());
        } catch (const UnsupportedOperator& error) {
            if (unsupported.empty())
                first = concat("The operator ", inQuotes(node.target), " in ",
                               describePath(graph().moduleOf(node)), " ", error.what(), ".");
            unsupported.insert(node.target);
        }
    }
    if (unsupported.empty()) return "";
    return concat(first,
                  unsupported.size() > 1
                      ? concat(" It is one of ", unsupported.size(), " operators that cannot run.")
                      : "",
                  " Write that part with PyTorch's plain operators, and export it again.");
}

}  // namespace layerlane
