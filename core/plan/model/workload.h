#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/json_view.h"
#include "core/plan/model/routing.h"
#include "core/plan/model/task.h"

namespace layerlane {

/// What an exported graph's dynamic sizes are, by symbol.
using SymbolValues = std::map<std::string, int64_t>;

SymbolValues readSizes(const JsonView& view);

/// The sizes of a run, which decide the memory that it needs.
struct RunShape {
    static constexpr int64_t mostTokens = int64_t{1} << 24;
    static constexpr int64_t largestBatch = int64_t{1} << 16;

    int64_t batch = 1;
    int64_t promptTokens = 1;
    int64_t newTokens = 0;
    /// Whether logits are kept for every position rather than the last.
    bool allLogits = false;
    /// Whether some sequences are padded, so that attention needs a mask.
    bool padded = false;
    Routing routing;
    /// Those left out are as the graph was exported with.
    SymbolValues sizes;

    int64_t context() const { return promptTokens + newTokens; }
    /// So many, as a CallPattern counts them.
    int64_t positions(int64_t stated) const { return stated > 0 ? stated : promptTokens; }
};

/// How the next token is chosen.
struct Sampling {
    static constexpr double hottest = 100;

    /// 0 takes the likeliest, whatever the rest says.
    double temperature = 0;
    /// 0 for all.
    int64_t topK = 0;
    double topP = 1;
    int64_t seed = 0;

    bool operator==(const Sampling&) const = default;
    bool isGreedy() const { return temperature == 0; }
};

/// The sample inputs of a project, and the size of input to plan for.
struct Workload {
    static constexpr int64_t mostRepeats = 10000;
    static constexpr std::array<std::string_view, 8> optionalKeys{
        "more_prompts", "warm_ups", "repeats", "sampling", "files", "chat", "routing", "sizes"};

    std::string prompt = "Hello world! My name is";
    /// Used instead of the prompt if there are any.
    std::vector<int64_t> inputIds;
    int64_t maxNewTokens = 32;
    int64_t batch = 1;
    /// Tokens to leave room for, prompt and generated together.
    int64_t context = 512;
    /// The samples after the first.
    std::vector<std::string> morePrompts;
    /// Runs of the first batch that are not measured, and then of every batch that are.
    int64_t warmUps = 0;
    int64_t repeats = 1;
    Sampling sampling;
    /// The samples of a model that takes pictures, sounds or tensors. With none, a built-in one is used.
    std::vector<std::string> files;
    /// Whether each prompt is put into the model's chat template, as a user's message.
    bool chat = false;
    /// Of the latest run, which the planner expects of the next.
    Routing routing;
    /// Likewise, those of an exported graph's files.
    SymbolValues sizes;

    bool operator==(const Workload&) const = default;

    /// Trades the default prompt for one that suits the task, and keeps the context within the model's limit.
    void adaptTo(Task task, int64_t positionLimit);

    /// The run within the context that needs the most memory: all of it is prompt.
    RunShape plannedShape() const;
    /// The run whose time is predicted: it fills the context, and ends with the tokens to generate.
    RunShape timedShape() const;

    /// Leaves out those of `optionalKeys` that have their default.
    Json toJson() const;
    static Workload fromJson(const JsonView& view);
};

}  // namespace layerlane
