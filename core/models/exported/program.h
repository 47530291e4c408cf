#pragma once

#include <string>
#include <vector>

#include "core/graph/graph_model.h"
#include "core/models/exported/index_check.h"
#include "core/models/exported/operator.h"

namespace layerlane {

/// An exported model with its operators looked up, once for all runs.
class Program {
public:
    /// What stands in the way of running it is noted in the summary, and not thrown.
    explicit Program(GraphModel model);
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;

    const GraphModel& model() const { return model_; }
    const ModuleGraph& modules() const { return model_.modules; }
    const Graph& graph() const { return model_.modules.graph; }
    /// Empty for a node of another kind than an operator.
    const Operator& operatorOf(size_t node) const { return operators_[node]; }
    const IndexCheck& indexCheck() const { return indexCheck_; }

private:
    /// Gives why it cannot run, if it cannot.
    std::string resolveOperators();

    GraphModel model_;
    std::vector<Operator> operators_;
    IndexCheck indexCheck_;
};

}  // namespace layerlane
