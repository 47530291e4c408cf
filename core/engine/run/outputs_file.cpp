#include "core/engine/run/outputs_file.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/base/strings.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/nn/dtypes.h"
#include "core/plan/project/job_files.h"

namespace layerlane {

int64_t OutputsFile::Batch::positions() const {
    int64_t sum = 0;
    for (const TensorSpool::Entry& step : steps) sum += step.shape[1];
    return sum;
}

OutputsFile::OutputsFile(std::filesystem::path path, Task task)
    : path_(std::move(path)), task_(task), spool_(std::filesystem::absolute(path_).parent_path()) {}

void OutputsFile::beginBatch(const RunInputs& inputs) {
    batches_.push_back({inputs.samples, inputs.padding, {}});
}

void OutputsFile::addLogits(const at::Tensor& logits) {
    Batch& batch = batches_.back();
    batch.steps.push_back(spool_.add(batch.samples > 0 ? logits.slice(0, 0, batch.samples) : logits));
}

void OutputsFile::addOutputs(const NamedTensors& outputs) {
    for (const auto& [name, tensor] : outputs)
        graphOutputs_.emplace_back(batches_.size() > 1 ? concat(name, "#", batches_.size()) : name,
                                   spool_.add(tensor));
}

int64_t OutputsFile::indentOf(const Batch& batch, int64_t longestPrompt) const {
    return task_ == Task::ContinueText ? longestPrompt - batch.promptPositions() : 0;
}

at::Tensor OutputsFile::maskOf(const RunResult& result, int64_t longestPrompt, int64_t positions) const {
    std::vector<at::Tensor> rows;
    for (const Batch& batch : batches_) {
        const int64_t indent = indentOf(batch, longestPrompt);
        const int64_t prompt = batch.promptPositions();
        for (int64_t row = 0; row < batch.rows(); ++row) {
            int64_t own = batch.positions();
            // A row that has stopped is still fed for as long as its batch goes on. Its last token is not.
            if (task_ != Task::Transcribe && batch.samples > 0 && rows.size() < result.samples.size())
                own = std::min(own, prompt + std::max<int64_t>(result.samples[rows.size()].newTokens - 1, 0));
            const at::Tensor& mask = rows.emplace_back(at::zeros({positions}, at::kLong));
            mask.narrow(0, indent, own).fill_(1);
            if (batch.padding.defined() && batch.padding.size(1) == prompt)
                mask.narrow(0, indent, prompt).copy_(batch.padding[row]);
        }
    }
    return at::stack(rows);
}

std::vector<TensorToWrite> OutputsFile::joinedLogits(const RunResult& result) const {
    int64_t samples = 0;
    int64_t longestPrompt = 0;
    int64_t positions = 0;
    for (const Batch& batch : batches_) {
        samples += batch.rows();
        longestPrompt = std::max(longestPrompt, batch.promptPositions());
    }
    for (const Batch& batch : batches_)
        positions = std::max(positions, indentOf(batch, longestPrompt) + batch.positions());

    const TensorSpool::Entry& first = batches_.front().steps.front();
    const at::Tensor blank = at::zeros({first.shape[2]}, first.dtype);
    const auto writeRows = [this, longestPrompt, positions, blank](AtomicFile& file) {
        const auto writeBlanks = [&](int64_t count) {
            for (int64_t position = 0; position < count; ++position) writeTensor(file, blank);
        };
        for (const Batch& batch : batches_) {
            const int64_t indent = indentOf(batch, longestPrompt);
            for (int64_t row = 0; row < batch.rows(); ++row) {
                writeBlanks(indent);
                for (const TensorSpool::Entry& step : batch.steps) spool_.copyTo(file, step[row]);
                writeBlanks(positions - indent - batch.positions());
            }
        }
    };
    std::vector<TensorToWrite> tensors{{embeds(task_) ? "last_hidden_state" : "logits",
                                        toDType(first.dtype),
                                        {samples, positions, first.shape[2]},
                                        writeRows}};
    if (!generates(task_) && !answersEachPosition(task_)) {
        tensors.front().shape = {samples, first.shape[2]};
        return tensors;
    }
    const at::Tensor mask = maskOf(result, longestPrompt, positions);
    // It goes first, since its elements are the wider and must be aligned.
    if (!mask.all().item<bool>())
        tensors.insert(tensors.begin(), {"attention_mask", toDType(at::kLong), mask.sizes().vec(),
                                         [mask](AtomicFile& file) { writeTensor(file, mask); }});
    return tensors;
}

void OutputsFile::write(const RunResult& result) const {
    std::vector<TensorToWrite> tensors;
    if (task_ != Task::RunGraph) tensors = joinedLogits(result);
    for (const auto& named : graphOutputs_) {
        tensors.push_back({named.first, toDType(named.second.dtype), named.second.shape,
                           [this, &named](AtomicFile& file) { spool_.copyTo(file, named.second); }});
    }
    writeSafetensorsFor(path_, tensors, outputsPurpose);
}

}  // namespace layerlane
