#include "core/engine/batches/input_file.h"

#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/engine/batches/graph_inputs.h"

namespace layerlane {
namespace {

/// The first is required.
std::vector<std::string> inputNamesOf(const ModelTraits& model) {
    switch (model.task) {
    case Task::ClassifyImage:
    case Task::EmbedImage:
        return {"pixel_values"};
    case Task::Transcribe:
        return {"input_features", "decoder_input_ids"};
    case Task::TransformText:
        return {"input_ids", "attention_mask", "decoder_input_ids"};
    default:
        break;
    }
    if (model.tokenTypes > 0) return {"input_ids", "attention_mask", "token_type_ids"};
    return {"input_ids", "attention_mask"};
}

class InputTensors {
public:
    InputTensors(const std::filesystem::path& path, const std::vector<std::string>& names)
        : origin_(utf8(path)), tensors_(readSafetensors(path)) {
        if (!tensors_.contains(names.front()))
            throw InputError(
                concat(origin_, " has no tensor called ", inQuotes(names.front()), ". Add one."));
        for (const auto& [name, location] : tensors_) {
            if (std::ranges::count(names, name) == 0)
                throw InputError(concat(origin_, " holds ", inQuotes(name),
                                        ", which this model does not take. Keep only ", join(names, " and "),
                                        "."));
        }
    }

    /// Undefined if it is absent.
    at::Tensor tokens(const std::string& name) const {
        if (!tensors_.contains(name)) return {};
        const at::Tensor tensor = at::atleast_2d(readTensor(tensors_.at(name)));
        const bool whole = tensor.is_floating_point() ? tensor.equal(tensor.trunc()) : !tensor.is_complex();
        if (!whole || tensor.dim() != 2 || tensor.numel() == 0)
            refuse(name, "It must be whole numbers, as [batch, tokens].");
        return tensor.to(at::kLong);
    }

    /// One number for each of `ids`.
    at::Tensor beside(const at::Tensor& ids, const std::string& name) const {
        at::Tensor tensor = tokens(name);
        if (tensor.defined() && tensor.sizes() != ids.sizes())
            throw InputError(concat(origin_, " holds ", inQuotes(name), " with shape ",
                                    formatShape(tensor.sizes().vec()), ". Give it the shape of input_ids, ",
                                    formatShape(ids.sizes().vec()), "."));
        return tensor;
    }

    at::Tensor padding(const at::Tensor& ids) const {
        const at::Tensor mask = beside(ids, "attention_mask");
        return !mask.defined() || mask.all().item<bool>() ? at::Tensor() : mask.ne(0);
    }

    at::Tensor features(const std::string& name, const std::vector<int64_t>& shape) const {
        at::Tensor tensor = readTensor(tensors_.at(name));
        if (tensor.sizes() == shape) tensor = tensor.unsqueeze(0);
        if (!tensor.is_floating_point() || tensor.numel() == 0 || tensor.dim() == 0 ||
            tensor.sizes().slice(1) != shape)
            refuse(name, concat("It must be floating-point numbers, as ", formatShape(shape),
                                " for each of the batch."));
        return tensor;
    }

    [[noreturn]] void refuse(const std::string& name, const std::string& remedy) const {
        const TensorLocation& location = tensors_.at(name);
        throw InputError(concat(origin_, " holds ", inQuotes(name), " as ", location.dtype.name, " ",
                                formatShape(location.shape), ". ", remedy));
    }

private:
    std::string origin_;
    TensorIndex tensors_;
};

}  // namespace

RunInputs inputsFromFile(OpenModel& model, const std::filesystem::path& path, int64_t newTokens) {
    if (model.summary().task == Task::RunGraph) return graphInputsFromFile(model, path);
    const ModelTraits& traits = model.module().traits();
    const std::vector<std::string> names = inputNamesOf(traits);
    const InputTensors file(path, names);
    RunInputs inputs{file.tokens(hasEncoderAndDecoder(traits.task) ? "decoder_input_ids" : "input_ids")};
    if (takesFiles(traits.task)) {
        inputs.source = file.features(names.front(), traits.featureShape).to(model.module().dtype());
    } else if (traits.task == Task::TransformText) {
        inputs.source = file.tokens("input_ids");
        inputs.sourcePadding = file.padding(inputs.source);
    } else {
        inputs.padding = file.padding(inputs.ids);
        inputs.tokenTypes = file.beside(inputs.ids, "token_type_ids");
    }
    if (inputs.source.defined() && inputs.ids.defined() && inputs.ids.size(0) != inputs.source.size(0))
        file.refuse("decoder_input_ids", concat("Give it as many rows as ", names.front(), " has."));
    if (inputs.tokenTypes.defined() &&
        (inputs.tokenTypes.lt(0) | inputs.tokenTypes.ge(traits.tokenTypes)).any().item<bool>())
        file.refuse("token_type_ids", concat("Its numbers must be from 0 to ", traits.tokenTypes - 1, "."));
    inputs.complete(model, newTokens, utf8(path));
    inputs.prepareStopStrings(model);
    if (inputs.newTokens > 0 && inputs.padding.defined() && !inputs.padding.select(1, -1).all().item<bool>())
        throw InputError(utf8(path) +
                         " pads on the right, where new tokens would go. Pad on the left to generate.");
    return inputs;
}

}  // namespace layerlane
