#include "core/engine/run_inputs.h"

#include <ATen/ATen.h>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/checkpoint/safetensors.h"
#include "core/dispatch/tensor_files.h"

namespace layerlane {
namespace {

void checkInputs(const RunInputs& inputs, const ModelSummary& model, const std::string& source) {
    for (const auto id : {inputs.ids.min().item<int64_t>(), inputs.ids.max().item<int64_t>()}) {
        if (id < 0 || id >= model.vocabulary) {
            throw InputError(concat(source, " has the token id ", id,
                                    ", which is outside the model's vocabulary. ", "Use ids from 0 to ",
                                    model.vocabulary - 1, ", from this model's own tokenizer."));
        }
    }
    const int64_t tokens = inputs.ids.size(1);
    if (tokens > model.positionLimit) {
        throw InputError(concat(source, " has ", tokens, " tokens, which is past the model's limit of ",
                                model.positionLimit, " positions. Shorten it."));
    }
    // The last new token is not fed back, so it takes no position.
    const int64_t room = model.positionLimit - tokens + 1;
    if (inputs.newTokens > room) {
        throw InputError(concat(source, " has ", tokens, " tokens, and ", inputs.newTokens,
                                " new ones would run past the model's limit of ", model.positionLimit,
                                " positions. Ask for at most ", room, " new tokens, or shorten it."));
    }
}

at::Tensor readTokenMatrix(const TensorLocation& location, const std::string& name) {
    const at::Tensor tensor = at::atleast_2d(readTensor(location));
    const bool whole = tensor.is_floating_point() ? tensor.equal(tensor.trunc()) : !tensor.is_complex();
    if (!whole || tensor.dim() != 2 || tensor.numel() == 0) {
        throw InputError(concat(utf8(location.file->path()), " holds ", inQuotes(name), " as ",
                                location.dtype.name, " ", formatShape(location.shape),
                                ". It must be whole numbers, as [batch, tokens]."));
    }
    return tensor.to(at::kLong);
}

at::Tensor tokensOfSample(OpenModel& model, const Workload& workload, size_t index) {
    const bool hasIds = index == 0 && !workload.inputIds.empty();
    const std::string& prompt = index == 0 ? workload.prompt : workload.morePrompts[index - 1];
    const std::string source = !workload.morePrompts.empty() ? concat("Sample ", index + 1)
                               : hasIds                      ? "The input"
                                                             : "The prompt";
    std::vector<int64_t> ids = hasIds ? workload.inputIds : std::vector<int64_t>();
    if (!hasIds && !prompt.empty()) ids = model.tokenizer().encode(prompt);
    if (ids.empty()) throw InputError(source + " is empty. Give the model some text to continue.");
    const at::Tensor tokens = at::tensor(ids, at::kLong);
    checkInputs({tokens.unsqueeze(0), {}, workload.maxNewTokens}, model.summary(), source);
    return tokens;
}

RunInputs batchOf(const std::vector<at::Tensor>& samples, const Workload& workload) {
    int64_t width = 0;
    for (const at::Tensor& sample : samples) width = std::max(width, sample.numel());
    const at::Tensor ids = at::zeros({workload.batch, width}, at::kLong);
    const at::Tensor mask = at::zeros({workload.batch, width}, at::kBool);
    for (int64_t row = 0; row < workload.batch; ++row) {
        const at::Tensor& sample = samples[static_cast<size_t>(row) % samples.size()];
        ids[row].slice(0, -sample.numel()).copy_(sample);
        mask[row].slice(0, -sample.numel()).fill_(true);
    }
    return {ids,
            mask.all().item<bool>() ? at::Tensor() : mask,
            workload.maxNewTokens,
            false,
            workload.sampling,
            std::ssize(samples)};
}

}  // namespace

RunInputs RunInputs::fromWorkload(OpenModel& model, const Workload& workload) {
    return RunSchedule::fromWorkload(model, workload).batches.front();
}

int64_t RunInputs::paddingOf(int64_t row) const {
    return samples > 0 && padding.defined() ? padding[row].logical_not().sum().item<int64_t>() : 0;
}

RunSchedule RunSchedule::fromWorkload(OpenModel& model, const Workload& workload) {
    RunSchedule schedule{{}, workload.warmUps, workload.repeats};
    std::vector<at::Tensor> waiting;
    for (size_t index = 0; index <= workload.morePrompts.size(); ++index) {
        waiting.push_back(tokensOfSample(model, workload, index));
        if (std::ssize(waiting) == workload.batch || index == workload.morePrompts.size())
            schedule.batches.push_back(batchOf(std::exchange(waiting, {}), workload));
    }
    return schedule;
}

RunShape RunSchedule::largestShape() const {
    RunShape shape = batches.front().shape();
    for (const RunInputs& batch : batches) {
        shape.promptTokens = std::max(shape.promptTokens, batch.ids.size(1));
        shape.padded = shape.padded || batch.padding.defined();
    }
    return shape;
}

RunShape RunSchedule::usualShape() const {
    int64_t tokens = 0;
    for (const RunInputs& batch : batches) tokens += batch.ids.size(1);
    RunShape shape = largestShape();
    shape.promptTokens = (tokens + std::ssize(batches) / 2) / std::ssize(batches);
    return shape;
}

RunInputs RunInputs::fromFile(const OpenModel& model, const std::filesystem::path& path, int64_t newTokens) {
    const std::string source = utf8(path);
    const TensorIndex tensors = readSafetensors(path);
    if (!tensors.contains("input_ids"))
        throw InputError(source + " has no tensor called 'input_ids'. Add one.");
    for (const auto& [name, location] : tensors) {
        if (name != "input_ids" && name != "attention_mask") {
            throw InputError(concat(source, " holds ", inQuotes(name), ", which this model does not take. ",
                                    "Keep only input_ids and attention_mask."));
        }
    }
    RunInputs inputs{readTokenMatrix(tensors.at("input_ids"), "input_ids"), {}, newTokens};
    checkInputs(inputs, model.summary(), source);
    if (!tensors.contains("attention_mask")) return inputs;

    const at::Tensor mask = readTokenMatrix(tensors.at("attention_mask"), "attention_mask").ne(0);
    if (mask.sizes() != inputs.ids.sizes()) {
        throw InputError(concat(source, " holds 'attention_mask' with shape ",
                                formatShape(mask.sizes().vec()), ". Give it the shape of input_ids, ",
                                formatShape(inputs.ids.sizes().vec()), "."));
    }
    if (newTokens > 0 && !mask.select(1, -1).all().item<bool>()) {
        throw InputError(source +
                         " pads on the right, where new tokens would go. Pad on the left to generate.");
    }
    if (!mask.all().item<bool>()) inputs.padding = mask;
    return inputs;
}

}  // namespace layerlane
