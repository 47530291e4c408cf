#pragma once

#include <vector>

#include "core/models/exported/program.h"
#include "core/models/parts/head_cache.h"
#include "core/nn/module.h"

namespace layerlane {

/// The Module that stands for one of a graph's, with a weight for each of its slots.
struct LiveModule {
    Module* module = nullptr;
    std::vector<Weight*> weights;
};

/// One run through a graph. Each inner call goes through its Module, and so through that module's hooks.
class GraphPass {
public:
    /// `modules` go by id. `states` may be null unless the graph is a decoder's.
    GraphPass(const Program& program, const std::vector<LiveModule>& modules, LayerStates* states);

    /// The root's forward, on the device of `marker`. Inputs and outputs are in the graph's order.
    std::vector<at::Tensor> run(std::vector<at::Tensor> inputs, const at::Tensor& marker);

    /// The forward of any other module, whose arguments say which pass and call it is in.
    static Value forward(const Module& module, Arguments& arguments);

    /// A keyword with an empty tensor, which hooks move as they do the inputs. So it tells a module where it
    /// runs, even if it has neither inputs nor weights.
    static constexpr const char* markerKeyword = "device";

private:
    class Bindings;
    struct Site;

    std::vector<at::Tensor> runCall(const GraphCall& call, const std::vector<at::Tensor>& inputs,
                                    const at::Tensor& marker);
    void callInner(const GraphCall& call, const at::Tensor& marker);
    void runNode(size_t index, ModuleId id, c10::Device device);
    at::Tensor useMatrix(const GraphNode& node, ModuleId id) const;
    bool holds(const std::optional<ValueId>& condition) const;
    c10::IValue valueOf(const Operand& operand) const;
    at::Tensor tensorOf(ValueId id) const;

    const Program& program_;
    const Graph& graph_;
    const std::vector<LiveModule>& modules_;
    LayerStates* states_;
    GraphValues values_;
};

}  // namespace layerlane
