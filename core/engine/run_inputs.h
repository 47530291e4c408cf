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
    Sampling sampling;
    /// How many of the first rows are a workload's samples; the rest repeat them. 0 if they come from
    /// elsewhere.
    int64_t samples = 0;

    /// The first batch of its schedule.
    static RunInputs fromWorkload(OpenModel& model, const Workload& workload);
    /// From "input_ids" and perhaps "attention_mask" in a safetensors file.
    static RunInputs fromFile(const OpenModel& model, const std::filesystem::path& path, int64_t newTokens);

    RunShape shape() const { return {ids.size(0), ids.size(1), newTokens, allLogits, padding.defined()}; }
    /// How many tokens were put before a sample to fill its row.
    int64_t paddingOf(int64_t row) const;
};

/// Everything that one run goes through.
struct RunSchedule {
    /// Never empty, and alike but for their prompts.
    std::vector<RunInputs> batches;
    int64_t warmUps = 0;
    int64_t repeats = 1;

    /// The samples, a batch at a time, padded on the left. A batch that they do not fill repeats them.
    static RunSchedule fromWorkload(OpenModel& model, const Workload& workload);

    /// With the longest prompt, and with the mean one.
    RunShape largestShape() const;
    RunShape usualShape() const;
};

}  // namespace layerlane
