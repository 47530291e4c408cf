#pragma once

#include <string>
#include <vector>

#include "core/graph/graph.h"
#include "core/plan/model/outline.h"

namespace layerlane {

/// One call of a module: a span of nodes, some of which are inner calls'.
struct GraphCall {
    struct Step {
        bool isCall = false;
        /// Of the node or the call.
        size_t index = 0;
        /// The tensors that nothing needs afterwards.
        std::vector<ValueId> frees;
    };

    ModuleId module = rootModule;
    /// Among its module's calls.
    size_t number = 0;
    size_t firstNode = 0;
    size_t endNode = 0;
    std::vector<Step> steps;
    /// It is not made unless this is true.
    std::optional<ValueId> onlyIf;

    /// The tensors that it takes and gives, in the order of their first use and of their making. Numbers are
    /// not passed, but known to all.
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    /// The positions of the inputs that it writes to.
    std::vector<size_t> changedInputs;
    /// Outputs that are views of its weights, and must be copied before those go.
    std::vector<ValueId> lentOutputs;
    /// It takes or gives two views of one tensor that is written to, so it must run on its caller's device.
    bool staysWithCaller = false;
};

struct GraphModule {
    struct Slot {
        std::string name;
        /// A position in Graph::weights.
        size_t weight = 0;
    };
    /// What its nodes do with its first weight, if that is all that they do with it.
    enum class Matrix : uint8_t { None, Multiplied, LookedUp };

    std::string path;
    std::string className;
    ModuleRole role = ModuleRole::Plain;
    ModuleId parent = rootModule;
    std::vector<Slot> weights;
    Matrix matrix = Matrix::None;
    /// Positions in ModuleGraph::calls.
    std::vector<size_t> calls;
};

/// A graph as a tree of modules that call each other.
struct ModuleGraph {
    /// Its weights must be settled.
    explicit ModuleGraph(Graph settled);

    Graph graph;
    /// Parents first, and children in the order of their first calls.
    std::vector<GraphModule> modules;
    /// Callers first, so the root's is the first.
    std::vector<GraphCall> calls;

    /// Whether the node multiplies by, or looks up in, that module's matrix.
    bool usesMatrix(const GraphModule& module, const GraphNode& node) const;
};

}  // namespace layerlane
