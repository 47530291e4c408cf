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
    /// The longest sequence that the model accepts, in tokens.
    int64_t positionLimit = 0;
    bool randomWeights = false;
    /// Why it can only be inspected and planned; empty if it can run.
    std::string whyItCannotRun;
    Outline outline;
    /// The checkpoint's format, as Checkpoint::formatName() gives it; empty if there is only a config.
    std::string format;
    /// How its checkpoint is quantised, if its config says that it is.
    std::string quantisation;
    /// For a model that is not built in, sentences that tell the user what had to be guessed or left out.
    std::vector<std::string> unknowns;
    Task task = Task::ContinueText;
    /// Why it cannot be fused; empty if it can.
    std::string whyItCannotFuse;
    /// For an exported graph, a description of each input, such as "pixel_values: float32 [batch, 3, 224,
    /// 224]".
    std::vector<std::string> inputs;
    /// The shell command that exports it as a graph which can run; empty if exporting would not help.
    std::string torchExportCommand;
    AdapterSummary adapter;
    WeightsOrigin origin;
    /// The Python packages that `torchExportCommand` needs, as pip takes them.
    std::string torchExportPackages;
    /// How many blocks a GGUF has after the model's own, for drafting tokens. llama.cpp counts them as
    /// layers.
    int64_t draftBlocks = 0;

    bool takesPictures() const {
        return readsPictures(task) || (inputs.size() == 1 && inputs.front().starts_with("pixel_values:"));
    }
    /// `whyItCannotRun`, followed by what to install and any `torchExportCommand`, on lines of their own.
    std::string describeObstacle() const;
    /// A sentence that names the dormant modules and their size; empty if there are none.
    std::string describeDormantParts() const;
    /// One line such as "GPT2LMHeadModel (built in), 124 M parameters, 475 MiB in float32".
    std::string describe() const;

    Json toJson() const;
    static ModelSummary fromJson(const JsonView& view);
};

}  // namespace layerlane
