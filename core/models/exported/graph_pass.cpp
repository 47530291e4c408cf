#include "core/models/exported/graph_pass.h"

#include <ATen/ATen.h>

#include "core/base/module_path.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/device/out_of_memory.h"
#include "core/graph/size_guards.h"
#include "core/nn/matrix_operations.h"
#include "core/nn/stored_matrix.h"
#include "core/plan/model/recorded_demands.h"

namespace layerlane {
namespace {

constexpr const char* siteKeyword = "graph_call";

bool isTrue(const c10::IValue& value) {
    return value.isTensor() ? value.toTensor().is_nonzero() : !value.isNone() && value.toScalar().toBool();
}

}  // namespace

/// What a call sees in place of its caller's tensors, which may be on another device.
class GraphPass::Bindings {
public:
    explicit Bindings(GraphValues& values) : values_(values) {}
    ~Bindings() {
        for (size_t index = outer_.size(); index-- > 0;)
            values_[outer_[index].first] = std::move(outer_[index].second);
    }
    Bindings(const Bindings&) = delete;
    Bindings& operator=(const Bindings&) = delete;

    void bind(ValueId id, const at::Tensor& tensor) {
        outer_.emplace_back(
            id, std::exchange(values_[id], tensor.defined() ? c10::IValue(tensor) : c10::IValue()));
    }

    /// Gives the caller what the call wrote to its copy of the tensor that was bound at that position.
    void writeBack(size_t position, const at::Tensor& copy) const {
        const c10::IValue& outer = outer_[position].second;
        if (!outer.isTensor() || !copy.defined()) return;
        const at::Tensor& original = outer.toTensor();
        if (original.device() != copy.device()) original.copy_(moveTensor(copy, original.device()));
    }

private:
    GraphValues& values_;
    std::vector<std::pair<ValueId, c10::IValue>> outer_;
};

struct GraphPass::Site {
    GraphPass* pass;
    const GraphCall* call;
    c10::Device callersDevice;
};

GraphPass::GraphPass(const Program& program, const std::vector<LiveModule>& modules, LayerStates* states)
    : program_(program),
      graph_(program.graph()),
      modules_(modules),
      states_(states),
      values_(graph_.values.size()) {}

std::vector<at::Tensor> GraphPass::run(std::vector<at::Tensor> inputs, const at::Tensor& marker) {
    const GraphCall& root = program_.modules().calls.front();
    // A run may be repeated, so what it is given stays as it was.
    for (const size_t position : root.changedInputs) inputs[position] = inputs[position].clone();
    for (const ValueId id : graph_.cached) {
        const std::vector<SizeExpression>& sizes = graph_.values[id].sizes;
        values_[id] = at::empty({inputs.front().size(0), sizes[1].constant().value_or(0),
                                 states_->pass().past, sizes[3].constant().value_or(0)},
                                at::kMeta);
    }
    std::vector<std::vector<int64_t>> shapes;
    shapes.reserve(inputs.size() + graph_.cached.size());
    for (const at::Tensor& input : inputs) shapes.push_back(input.sizes().vec());
    for (const ValueId id : graph_.cached) shapes.push_back(tensorOf(id).sizes().vec());
    requireGuardsHold(graph_, shapes, "The input");
    return runCall(root, inputs, marker);
}

Value GraphPass::forward(const Module& module, Arguments& arguments) {
    const Value& site = arguments.keywords[siteKeyword];
    if (site.isNothing())
        throw Error(concat(inQuotes(module.path()),
                           " is part of an exported graph, and runs only when the whole model is called."));
    const auto [pass, call, callersDevice] = site.as<Site>();
    const at::Tensor& marker = arguments.keywords[markerKeyword].tensor();
    if (call->staysWithCaller && marker.device() != callersDevice)
        throw InputError(concat(inQuotes(module.path()),
                                " shares memory with its caller, and that memory is written to in place. Run "
                                "both on one device."));
    std::vector<at::Tensor> inputs;
    inputs.reserve(arguments.positional.size());
    for (const Value& argument : arguments.positional) inputs.push_back(argument.tensorOrUndefined());
    const std::vector<at::Tensor> outputs = pass->runCall(*call, inputs, marker);
    if (outputs.size() == 1) return outputs.front();
    return Value::Tuple{{outputs.begin(), outputs.end()}};
}

std::vector<at::Tensor> GraphPass::runCall(const GraphCall& call, const std::vector<at::Tensor>& inputs,
                                           const at::Tensor& marker) {
    const GraphModule& module = program_.modules().modules[call.module];
    if (inputs.size() != call.inputs.size())
        throw Error(concat("The graph gives ", describePath(module.path), " ", call.inputs.size(),
                           " tensors, but a hook made them ", inputs.size(), "."));
    Bindings bindings(values_);
    for (size_t position = 0; position < inputs.size(); ++position)
        bindings.bind(call.inputs[position], inputs[position]);
    for (size_t slot = module.matrix == GraphModule::Matrix::None ? 0 : 1; slot < module.weights.size();
         ++slot)
        bindings.bind(graph_.weights[module.weights[slot].weight].value,
                      modules_[call.module].weights[slot]->get());

    for (const GraphCall::Step& step : call.steps) {
        if (step.isCall) {
            callInner(program_.modules().calls[step.index], marker);
        } else {
            runNode(step.index, call.module, marker.device());
        }
        for (const ValueId id : step.frees) values_[id] = c10::IValue();
    }

    for (const size_t position : call.changedInputs) bindings.writeBack(position, inputs[position]);
    for (const ValueId id : call.lentOutputs) {
        if (values_[id].isTensor()) values_[id] = values_[id].toTensor().clone();
    }
    std::vector<at::Tensor> outputs;
    outputs.reserve(call.outputs.size());
    for (const ValueId id : call.outputs) outputs.push_back(tensorOf(id));
    for (const ValueId id : call.outputs) values_[id] = c10::IValue();
    return outputs;
}

void GraphPass::callInner(const GraphCall& call, const at::Tensor& marker) {
    if (!holds(call.onlyIf)) return;
    Arguments arguments{
        {}, {{{markerKeyword, marker}, {siteKeyword, Value::of(Site{this, &call, marker.device()})}}}};
    arguments.positional.reserve(call.inputs.size());
    for (const ValueId id : call.inputs) arguments.positional.emplace_back(tensorOf(id));
    const Value output = modules_[call.module].module->call(std::move(arguments));
    for (size_t index = 0; index < call.outputs.size(); ++index) {
        const at::Tensor tensor =
            (call.outputs.size() == 1 ? output : output.items().at(index)).tensorOrUndefined();
        // Hooks return it to the module's parent, and the caller may be another.
        if (tensor.defined()) values_[call.outputs[index]] = moveTensor(tensor, marker.device());
    }
}

void GraphPass::runNode(size_t index, ModuleId id, c10::Device device) {
    const GraphNode& node = graph_.nodes[index];
    if (!holds(node.onlyIf)) return;
    const auto input = [&](size_t position) { return valueOf(node.inputs[position].second); };
    const auto give = [&](c10::IValue result) { values_[node.results().front()] = std::move(result); };
    try {
        program_.indexCheck().require(index, values_);
        if (node.kind == GraphNode::Kind::Test) {
            give(isTrue(input(0)) == isTrue(input(1)));
        } else if (node.kind == GraphNode::Kind::Choose) {
            give(input(isTrue(input(0)) ? 1 : 2));
        } else if (node.kind == GraphNode::Kind::ExtendCache) {
            give(states_->of<HeadCache>(*modules_[id].module, input(0).toInt(), states_->capacity())
                     .write(states_->pass().past, input(1).toTensor())
                     .numbers.narrow(2, 0, states_->pass().end()));
        } else if (program_.modules().usesMatrix(program_.modules().modules[id], node)) {
            give(useMatrix(node, id));
        } else {
            program_.operatorOf(index)(values_, device);
        }
    } catch (const UnsupportedOperator& error) {
        throw InputError(concat("The operator ", inQuotes(node.target), " in ",
                                describePath(graph_.moduleOf(node)), " ", error.what(),
                                ". Export the model again."));
    } catch (const c10::AcceleratorError&) {
        throw;
    } catch (const c10::Error& error) {
        throwIfOutOfMemory(error, graph_.moduleOf(node));
        // After a blank line, LibTorch may list every backend that it has.
        const std::string message = messageOf(error);
        throw InputError(concat("The operator ", inQuotes(node.target), " in ",
                                describePath(graph_.moduleOf(node)),
                                " failed: ", message.substr(0, message.find("\n\n")),
                                "\nCheck that the inputs are like those that the model was exported with."));
    }
}

at::Tensor GraphPass::useMatrix(const GraphNode& node, ModuleId id) const {
    const Weight& matrix = *modules_[id].weights.front();
    if (program_.modules().modules[id].matrix == GraphModule::Matrix::LookedUp)
        return lookUp(matrix, valueOf(node.inputs[1].second).toTensor());
    const at::Tensor input = valueOf(node.inputs[0].second).toTensor();
    const auto biasId = node.input(2);
    const at::Tensor bias = biasId ? tensorOf(*biasId) : at::Tensor();
    const OutlineTensor& described = program_.model().summary.outline[id].tensors.front();
    const bool isReduced = matrix.stored() != nullptr && matrix.stored()->bytes() != described.bytes;
    if (isMultipliedWhole(described) && !isReduced) return at::linear(input, matrix.get(), bias);
    return multiply(input, matrix, bias, Product::RowIs::Output);
}

bool GraphPass::holds(const std::optional<ValueId>& condition) const {
    return !condition || isTrue(values_[*condition]);
}

c10::IValue GraphPass::valueOf(const Operand& operand) const {
    const auto id = operand.value();
    return id ? values_[*id] : literalNumber(operand);
}

at::Tensor GraphPass::tensorOf(ValueId id) const {
    return values_[id].isNone() ? at::Tensor() : values_[id].toTensor();
}

}  // namespace layerlane
