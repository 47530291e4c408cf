#include "core/models/exported/exported_model.h"

#include <ATen/ATen.h>

#include <map>

#include "core/base/module_path.h"
#include "core/base/strings.h"
#include "core/graph/node_homes.h"
#include "core/models/decoder.h"
#include "core/models/exported/graph_pass.h"
#include "core/nn/build_scope.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

/// What the modules share while they are built.
struct Assembly {
    const Program& program;
    const std::function<at::Tensor(const TensorLocation&)>& read;
    std::vector<LiveModule>& modules;
    /// The first weight of each tied group, and each constant's value, by their numbers in the graph.
    std::map<size_t, Weight*> leaders;
    std::map<size_t, at::Tensor> constants;
};

/// Gives the root and the other modules, whose bases differ, their weights and children.
template <typename Base>
class InGraph : public Base {
public:
    using Base::Base;

    ModuleDemands demands() const override { return demands_; }

protected:
    template <typename Child>
    void assemble(Assembly& assembly, ModuleId id) {
        const OutlineModule& outlined = assembly.program.model().summary.outline[id];
        demands_ = outlined.demands;
        assembly.modules[id].module = this;
        for (const GraphModule::Slot& slot : assembly.program.modules().modules[id].weights)
            assembly.modules[id].weights.push_back(&addSlot(assembly, slot));
        for (const ModuleId child : outlined.children) {
            const GraphModule& module = assembly.program.modules().modules[child];
            this->template add<Child>(std::string(lastSegment(module.path)), assembly, module, child);
        }
    }

private:
    Weight& addSlot(Assembly& assembly, const GraphModule::Slot& slot) {
        const Graph& graph = assembly.program.graph();
        const GraphWeight& weight = graph.weights[slot.weight];
        if (staysWithUsers(weight)) {
            at::Tensor& value = assembly.constants[slot.weight];
            if (!value.defined() && weight.location) value = assembly.read(*weight.location);
            const BuildScope onCpu(c10::kCPU);
            return this->addBuffer(slot.name, value, Weight::Kind::TransientBuffer);
        }
        const at::ScalarType dtype = toScalarType(graph.values[weight.value].dtype);
        Weight& added =
            weight.kind == GraphWeight::Kind::Parameter
                ? this->addParameter(slot.name, weight.shape, dtype, {})
                : this->addBuffer(slot.name, at::empty(weight.shape, at::device(at::kMeta).dtype(dtype)));
        added.tieTo(*assembly.leaders.try_emplace(weight.group, &added).first->second);
        return added;
    }

    ModuleDemands demands_;
};

class GraphPart final : public InGraph<Module> {
public:
    GraphPart(Assembly& assembly, const GraphModule& module, ModuleId id)
        : InGraph(module.className, module.role) {
        assemble<GraphPart>(assembly, id);
    }

protected:
    Value forward(Arguments& arguments) override { return GraphPass::forward(*this, arguments); }
};

Composite::Origin originOf(const Program& program) {
    const DType dtype = DType::named(program.model().summary.dtype).value_or(DType());
    return {std::make_shared<const Materials>(Materials{toScalarType(dtype)}), program.graph().rootClass};
}

ModelTraits traitsOf(const ModelSummary& summary) {
    return {summary.task, summary.modelType, summary.vocabulary, summary.positionLimit};
}

class ExportedModel final : public InGraph<Model> {
public:
    bool checksGuesses() const override { return false; }

    ExportedModel(std::shared_ptr<const Program> program,
                  const std::function<at::Tensor(const TensorLocation&)>& read)
        : InGraph(originOf(*program), traitsOf(program->model().summary), ModuleRole::Plain),
          program_(std::move(program)),
          modules_(program_->modules().modules.size()) {
        const BuildScope empty = BuildScope::empty(BuildScope::Buffers::Empty);
        Assembly assembly{*program_, read, modules_};
        assemble<GraphPart>(assembly, rootModule);
    }

protected:
    Value forward(Arguments& arguments) override {
        return generates(traits().task) ? decode(arguments) : runOnTensors(arguments);
    }

private:
    std::vector<at::Tensor> run(std::vector<at::Tensor> inputs, const Arguments& arguments,
                                LayerStates* states) const {
        const Value& given = arguments.keywords[GraphPass::markerKeyword];
        const at::Tensor marker = given.isTensor()
                                      ? given.tensor()
                                      : at::empty({0}, inputs.empty() ? c10::kCPU : inputs.front().device());
        return GraphPass(*program_, modules_, states).run(std::move(inputs), marker);
    }

    Value runOnTensors(const Arguments& arguments) const {
        const Graph& graph = program_->graph();
        std::vector<at::Tensor> inputs;
        for (const NamedValue& input : graph.inputs) {
            const Value& given = inputs.size() < arguments.positional.size()
                                     ? arguments.positional[inputs.size()]
                                     : arguments.keywords[input.name];
            if (!given.isTensor())
                throw InputError(
                    concat("The graph takes a tensor called ", inQuotes(input.name), ". Give it one."));
            inputs.push_back(given.tensor());
        }
        const std::vector<at::Tensor> outputs = run(std::move(inputs), arguments, nullptr);
        Value::Map named;
        for (size_t index = 0; index < outputs.size(); ++index)
            named.items.emplace_back(graph.outputs[index].name, outputs[index]);
        return named;
    }

    Value decode(const Arguments& arguments) const {
        const at::Tensor& ids = arguments.tensor(0);
        const int64_t tokens = ids.size(1);
        LayerStates forThisCall(tokens, tokens);
        forThisCall.begin({Phase::Prompt, tokens}, tokens);
        LayerStates& states = statesOf(arguments) != nullptr ? *statesOf(arguments) : forThisCall;
        const at::Tensor padding = arguments.keywords[keyword::attentionMask].tensorOrUndefined();
        const Value& keep = arguments.keywords[keyword::logitsToKeep];
        const int64_t kept = keep.isNothing() ? tokens : std::min(keep.as<int64_t>(), tokens);
        return run({ids,
                    padding.defined() ? padding.to(at::kLong)
                                      : at::ones({ids.size(0), states.pass().end()}, ids.options()),
                    positionsOf(arguments).expand_as(ids), at::arange(tokens - kept, tokens, ids.options())},
                   arguments, &states)
            .front();
    }

    std::shared_ptr<const Program> program_;
    std::vector<LiveModule> modules_;
};

}  // namespace

std::unique_ptr<Model> buildExportedModel(std::shared_ptr<const Program> program,
                                          const std::function<at::Tensor(const TensorLocation&)>& read) {
    // cuDNN would otherwise convolve float32 with 10 bits of mantissa, and a lane would change the answer.
    at::globalContext().setAllowTF32CuDNN(false);
    return std::make_unique<ExportedModel>(std::move(program), read);
}

}  // namespace layerlane
