#pragma once

#include <string>

#include "core/base/json_view.h"
#include "core/graph/module_graph.h"
#include "core/plan/model/model_summary.h"

namespace layerlane {

/// A summary's format.
constexpr const char* graphFormat = "pt2";

/// An exported graph as a model to inspect and plan. The outline's ids are those of its modules.
struct GraphModel {
    /// For a graph whose weights have been looked for. `notes` are the helper's. `whyNoWeights` goes to the
    /// user if some are missing.
    GraphModel(Graph graph, const JsonView& notes, const std::string& whyNoWeights);

    ModuleGraph modules;
    ModelSummary summary;

    /// Under the outline's names.
    TensorIndex tensors() const;
};

/// What a summary says of a graph that cannot run for that reason.
std::string describeGraphObstacle(const std::string& reason);

}  // namespace layerlane
