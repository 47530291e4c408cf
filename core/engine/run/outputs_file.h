#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/engine/batches/run_inputs.h"
#include "core/engine/batches/tensor_spool.h"
#include "core/report/profile/run_result.h"

namespace layerlane {

/// Gathers what a run gives for each of its samples, on the disk, and writes it as one safetensors file.
/// docs/command-line.md describes the tensors.
class OutputsFile {
public:
    OutputsFile(std::filesystem::path path, Task task);

    /// What is added from now on belongs to these inputs.
    void beginBatch(const RunInputs& inputs);
    /// One step's, as [batch, positions, width]. Rows that only fill the batch are left out.
    void addLogits(const at::Tensor& logits);
    /// All that an exported graph gave for one sample.
    void addOutputs(const NamedTensors& outputs);

    /// Replaces the file atomically. `result` says where each sample ended.
    void write(const RunResult& result) const;

private:
    struct Batch {
        /// How many of the first rows are kept; 0 for all.
        int64_t samples = 0;
        /// The prompt's, with 0 for padding; undefined if there is none.
        at::Tensor padding;
        std::vector<TensorSpool::Entry> steps;

        int64_t rows() const { return steps.front().shape[0]; }
        int64_t promptPositions() const { return steps.front().shape[1]; }
        int64_t positions() const;
    };

    /// How many positions go before a batch's first, so that all prompts that are continued end together.
    int64_t indentOf(const Batch& batch, int64_t longestPrompt) const;
    /// [samples, positions], with 1 where the model was given one of the sample's own tokens.
    at::Tensor maskOf(const RunResult& result, int64_t longestPrompt, int64_t positions) const;
    std::vector<TensorToWrite> joinedLogits(const RunResult& result) const;

    std::filesystem::path path_;
    Task task_;
    TensorSpool spool_;
    std::vector<Batch> batches_;
    std::vector<std::pair<std::string, TensorSpool::Entry>> graphOutputs_;
};

}  // namespace layerlane
