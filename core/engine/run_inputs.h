#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>

#include "core/engine/open_model.h"
#include "core/plan/workload.h"

namespace layerlane {

/// Inputs that have been checked against the model.
struct RunInputs {
    /// [batch, tokens].
    at::Tensor ids;
    /// The same shape, with 0 for padding; undefined if nothing is padded.
    at::Tensor padding;
    int64_t newTokens = 0;
    bool allLogits = false;

    /// The workload's ids or prompt, once for each sequence of its batch.
    static RunInputs fromWorkload(OpenModel& model, const Workload& workload);
    /// From "input_ids" and perhaps "attention_mask" in a safetensors file.
    static RunInputs fromFile(const OpenModel& model, const std::filesystem::path& path, int64_t newTokens);

    RunShape shape() const { return {ids.size(0), ids.size(1), newTokens, allLogits, padding.defined()}; }
};

}  // namespace layerlane
