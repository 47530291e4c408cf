#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/checkpoint/weights_origin.h"
#include "core/plan/model/adapter_summary.h"
#include "core/plan/model/outline.h"
#include "core/plan/model/task.h"

namespace layerlane {

/// What is known of an opened model before any weight is read.
struct ModelSummary {
    std::string modelType;
    /// The type that it computes in.
    std::string dtype;
    int64_t vocabulary = 0;
    int64_t positionLimit = 0;
    bool randomWeights = false;
    /// Why it can only be inspected and planned; empty if it can run.
    std::string whyItCannotRun;
    Outline outline;
    /// As Checkpoint::formatName() gives it; empty without weights.
    std::string format;
    /// How its checkpoint is quantised, if its config says that it is.
    std::string quantisation;
    /// What is not known of a model that is not built in, a sentence each.
    std::vector<std::string> unknowns;
    Task task = Task::ContinueText;
    /// Why the fuse transform refuses it; empty if it does not.
    std::string whyItCannotFuse;
    /// An exported graph's, as in "pixel_values: float32 [batch, 3, 224, 224]".
    std::vector<std::string> inputs;
    /// What to type in a shell to get a graph that can run; empty if that would not help.
    std::string torchExportCommand;
    AdapterSummary adapter;
    WeightsOrigin origin;

    bool takesPictures() const {
        return readsPictures(task) || (inputs.size() == 1 && inputs.front().starts_with("pixel_values:"));
    }
    /// Why it cannot run, and then the command on a line of its own, if there is one.
    std::string describeObstacle() const;
    /// "GPT2LMHeadModel (built in), 124 M parameters, 475 MiB in float32".
    std::string describe() const;

    Json toJson() const;
    static ModelSummary fromJson(const JsonView& view);
};

}  // namespace layerlane
