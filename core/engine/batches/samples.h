#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string>
#include <vector>

#include "core/engine/open/open_model.h"
#include "core/inputs/media/recording.h"
#include "core/plan/machine/machine.h"
#include "core/plan/model/workload.h"

namespace layerlane {

/// One of a workload's inputs, as the model takes it.
struct Sample {
    /// For messages.
    std::string name;
    /// Token ids, pixel values, or a sound's features.
    at::Tensor values;
    /// The whole of a sound that is longer than the model's window, of which `values` are the first.
    std::optional<Recording> recording;
};

/// Never empty.
std::vector<Sample> readSamples(OpenModel& model, const Workload& workload);

/// The tokens in the longest sample of a model that takes text. For one that is far past the model's limit,
/// it is one more than that.
int64_t countLongestSample(OpenModel& model, const Workload& workload);

/// Throws InputError if a prompt is far longer than any plan on that machine has room for. It tokenizes no
/// more of the prompt than could fit.
void requireRoomForPrompts(OpenModel& model, const Workload& workload, const Machine& machine);

/// Puts a prompt into the chat template if that is asked for, and spells [MASK] as the model does.
std::vector<int64_t> encodePrompt(OpenModel& model, const std::string& prompt, bool asChat);

}  // namespace layerlane
