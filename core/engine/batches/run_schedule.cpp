#include "core/engine/batches/run_schedule.h"

#include <ATen/ATen.h>

#include <span>

#include "core/base/strings.h"
#include "core/engine/batches/graph_inputs.h"
#include "core/engine/batches/samples.h"
#include "core/engine/batches/tensor_spool.h"

namespace layerlane {
namespace {

/// The tokens and their mask, which is undefined if all are equally long.
std::pair<at::Tensor, at::Tensor> padded(const std::vector<at::Tensor>& rows, const ModelTraits& model) {
    int64_t width = 0;
    for (const at::Tensor& row : rows) width = std::max(width, row.numel());
    const at::Tensor ids = at::full({std::ssize(rows), width}, model.padToken, at::kLong);
    const at::Tensor mask = at::zeros(ids.sizes(), at::kBool);
    for (int64_t row = 0; row < std::ssize(rows); ++row) {
        const int64_t length = rows[row].numel();
        const int64_t start = model.task == Task::ContinueText ? width - length : 0;
        ids[row].narrow(0, start, length).copy_(rows[row]);
        mask[row].narrow(0, start, length).fill_(true);
    }
    return {ids, mask.all().item<bool>() ? at::Tensor() : mask};
}

RunInputs batchOf(OpenModel& model, std::span<const Sample> samples, int64_t batch, int64_t newTokens) {
    std::vector<at::Tensor> rows;
    rows.reserve(batch);
    for (int64_t row = 0; row < batch; ++row) rows.push_back(samples[row % samples.size()].values);
    const ModelTraits& traits = model.module().traits();
    RunInputs inputs{.samples = std::ssize(samples)};
    if (takesFiles(traits.task)) {
        inputs.source = at::stack(rows).to(model.module().dtype());
    } else if (traits.task == Task::TransformText) {
        std::tie(inputs.source, inputs.sourcePadding) = padded(rows, traits);
    } else {
        std::tie(inputs.ids, inputs.padding) = padded(rows, traits);
    }
    for (int64_t row = 0; traits.task == Task::Transcribe && row < batch; ++row)
        inputs.recordings.push_back(samples[row % samples.size()].recording);
    inputs.complete(model, newTokens, samples.front().name);
    inputs.prepareStopStrings(model);
    if (const auto& speech = inputs.generation.speech;
        speech && samples.front().recording && !speech->whyNotLong.empty())
        throw InputError(
            concat(samples.front().name, " is longer than the model's window. ", speech->whyNotLong));
    return inputs;
}

std::vector<RunInputs> batchesOf(OpenModel& model, const Workload& workload) {
    if (model.summary().task == Task::RunGraph) return graphInputsOf(model, workload);
    const std::vector<Sample> samples = readSamples(model, workload);
    // Each alone first, so that a fault is laid at its own door.
    for (const Sample& sample : samples) batchOf(model, {&sample, 1}, 1, workload.maxNewTokens);
    std::vector<RunInputs> batches;
    for (size_t first = 0; first < samples.size(); first += workload.batch) {
        const auto some =
            std::span(samples).subspan(first, std::min<size_t>(workload.batch, samples.size() - first));
        RunInputs& inputs = batches.emplace_back(batchOf(model, some, workload.batch, workload.maxNewTokens));
        inputs.sampling = workload.sampling;
        inputs.chunkTokens = workload.chunkTokens;
        inputs.speedups = workload.speedups;
    }
    return batches;
}

}  // namespace

RunSchedule RunSchedule::fromWorkload(OpenModel& model, const Workload& workload) {
    const Task task = model.summary().task;
    RunSchedule schedule{
        {}, workload.warmUps, workload.repeats, task == Task::RunGraph ? Routing() : workload.routing};
    const int64_t files = takesFiles(task) ? std::ssize(workload.files) : 0;
    const int64_t filesInBatch = task == Task::RunGraph ? 1 : workload.batch;
    if (files <= filesInBatch) {
        schedule.batches = batchesOf(model, workload);
        return schedule;
    }
    const auto spool = std::make_shared<TensorSpool>();
    Workload part = workload;
    for (int64_t first = 0; first < files; first += filesInBatch) {
        part.files.assign(workload.files.begin() + first,
                          workload.files.begin() + std::min(first + filesInBatch, files));
        schedule.batches.emplace_back(batchesOf(model, part).front()).setAside(spool);
    }
    return schedule;
}

RunShape RunSchedule::largestShape() const {
    RunShape shape = batches.front().shape();
    for (const RunInputs& batch : batches) {
        shape.promptTokens = std::max(shape.promptTokens, batch.shape().promptTokens);
        shape.padded = shape.padded || batch.shape().padded;
        for (const auto& [symbol, size] : batch.shape().sizes)
            shape.sizes[symbol] = std::max(shape.sizes[symbol], size);
    }
    shape.routing = routing;
    return shape;
}

RunShape RunSchedule::usualShape() const {
    int64_t tokens = 0;
    for (const RunInputs& batch : batches) tokens += batch.shape().promptTokens;
    RunShape shape = largestShape();
    shape.promptTokens = (tokens + std::ssize(batches) / 2) / std::ssize(batches);
    return shape;
}

}  // namespace layerlane
