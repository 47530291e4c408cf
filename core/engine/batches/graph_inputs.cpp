#include "core/engine/batches/graph_inputs.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <algorithm>

#include "core/base/platform/system.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/checkpoint/weight_names.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/graph/input_sizes.h"
#include "core/graph/operator_traits.h"
#include "core/graph/size_guards.h"
#include "core/inputs/media/image_preprocessor.h"
#include "core/models/exported/program.h"
#include "core/nn/dtypes.h"
#include "core/plan/model/recorded_demands.h"

namespace layerlane {
namespace {

std::string describeSignature(const OpenModel& model) {
    const std::vector<std::string>& inputs = model.summary().inputs;
    return concat("The graph takes ", inputs.empty() ? "nothing" : join(inputs, "; "), ".");
}

SymbolValues checkSizes(const Graph& graph, const std::vector<std::vector<int64_t>>& shapes,
                        const std::string& origin) {
    SymbolValues sizes = bindInputSizes(graph, shapes, origin);
    requireGuardsHold(graph, shapes, origin);
    return sizes;
}

RunInputs inputsOfShape(RunShape shape) {
    RunInputs inputs;
    inputs.graphShape = std::move(shape);
    return inputs;
}

/// How many values an input of whole numbers may surely take: the rows of the tables that it is looked up in,
/// or else just nought.
int64_t safeValuesOf(const Graph& graph, ValueId input) {
    std::optional<int64_t> rows;
    for (const GraphNode& node : graph.nodes) {
        const auto table = node.input(0);
        if (!isOperator(node, {"embedding"}) || node.input(1) != input || !table ||
            graph.values[*table].sizes.empty())
            continue;
        rows = std::min(rows.value_or(INT64_MAX), graph.exampleSize(graph.values[*table].sizes.front()));
    }
    return std::max<int64_t>(rows.value_or(1), 1);
}

at::Tensor madeUpTensor(const Graph& graph, const NamedValue& input, const std::vector<int64_t>& shape,
                        const at::Generator& random) {
    const DType& dtype = graph.values[input.value].dtype;
    // It is made before any plan has been checked, and by way of a wider type.
    if (tensorBytes(dtype, shape).value_or(INT64_MAX) > hostMemory().available / 4)
        throw InputError(concat("A sample of ", inQuotes(input.name), " with shape ", formatShape(shape),
                                " would not fit in RAM. Lower the batch, or give inputs of your own."));
    const at::ScalarType type = toScalarType(dtype);
    if (type == at::kBool || input.name.ends_with("mask")) return at::ones(shape, type);
    if (c10::isIntegralType(type, false))
        return at::randint(safeValuesOf(graph, input.value), shape, random, at::kLong).to(type);
    return at::randn(shape, random).to(type);
}

RunInputs madeUpInputs(const OpenModel& model, int64_t batch) {
    const Graph& graph = model.program().graph();
    if (batch > 1 && batchSymbolOf(graph).empty())
        throw InputError(concat("The batch cannot change. ", describeSignature(model),
                                " Leave the batch at 1, or export it with that size dynamic."));
    const std::vector<std::vector<int64_t>> shapes = exampleShapes(graph, batch);
    checkSizes(graph, shapes, concat("A batch of ", batch));
    const at::Generator random = at::detail::createCPUGenerator(0);
    RunInputs inputs = inputsOfShape({batch});
    for (size_t index = 0; index < shapes.size(); ++index)
        inputs.graphTensors.push_back(madeUpTensor(graph, graph.inputs[index], shapes[index], random));
    return inputs;
}

RunInputs inputsFromPicture(const OpenModel& model, const std::string& file, int64_t batch) {
    const Graph& graph = model.program().graph();
    const std::vector<int64_t> shape = exampleShapes(graph, batch).front();
    if (shape.size() != 4)
        throw InputError(concat("A picture has three dimensions. ", describeSignature(model)));
    const Array pixels = ImagePreprocessor::fromFolder(model.folder(), {shape[1], shape[2], shape[3]})
                             .processFile(pathFromUtf8(file));
    RunInputs inputs = madeUpInputs(model, batch);
    inputs.graphTensors.front().copy_(at::tensor(pixels.values, at::kFloat).view(pixels.shape));
    return inputs;
}

at::Tensor readAs(const TensorLocation& stored, const DType& wanted, const std::string& name) {
    const at::Tensor tensor = readTensor(stored);
    at::Tensor converted = tensor.to(toScalarType(wanted));
    if (converted.is_floating_point() || converted.is_complex() ||
        converted.to(tensor.scalar_type()).equal(tensor))
        return converted;
    throw InputError(concat(utf8(stored.file->path()), " holds numbers in ", inQuotes(name), " that ",
                            wanted.name, " cannot hold. Save it in that type."));
}

}  // namespace

RunInputs graphInputsFromFile(const OpenModel& model, const std::filesystem::path& path) {
    const Graph& graph = model.program().graph();
    const std::string origin = utf8(path);
    TensorIndex tensors = readSafetensors(path);
    // Export makes up names, such as "args_0", that nobody should have to know.
    if (tensors.size() == 1 && graph.inputs.size() == 1)
        tensors = {{graph.inputs.front().name, tensors.begin()->second}};
    std::vector<std::vector<int64_t>> shapes;
    for (const NamedValue& input : graph.inputs) {
        if (!tensors.contains(input.name))
            throw InputError(concat(origin, " has no tensor called ", inQuotes(input.name), ". ",
                                    describeSignature(model)));
        shapes.push_back(tensors.at(input.name).shape);
    }
    for (const auto& [name, location] : tensors) {
        if (std::ranges::count(graph.inputs, name, &NamedValue::name) == 0)
            throw InputError(concat(origin, " holds ", inQuotes(name), ", which is not an input. ",
                                    describeSignature(model)));
    }

    RunShape shape{.sizes = checkSizes(graph, shapes, origin)};
    if (const std::string symbol = batchSymbolOf(graph); !symbol.empty())
        shape.sizes[run_symbol::batch] = shape.sizes.at(symbol);
    RunInputs inputs = inputsOfShape(shape);
    for (const NamedValue& input : graph.inputs)
        inputs.graphTensors.push_back(
            readAs(tensors.at(input.name), graph.values[input.value].dtype, input.name));
    return inputs;
}

std::vector<RunInputs> graphInputsOf(const OpenModel& model, const Workload& workload) {
    if (workload.files.empty()) return {madeUpInputs(model, workload.batch)};
    std::vector<RunInputs> batches;
    batches.reserve(workload.files.size());
    for (const std::string& file : workload.files) {
        const bool isPicture = model.summary().takesPictures() && !isWeightsName(file);
        batches.push_back(isPicture ? inputsFromPicture(model, file, workload.batch)
                                    : graphInputsFromFile(model, pathFromUtf8(file)));
    }
    return batches;
}

}  // namespace layerlane
