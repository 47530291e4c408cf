#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/json_view.h"
#include "core/plan/model/routing.h"
#include "core/plan/model/speedups.h"
#include "core/plan/model/task.h"

namespace layerlane {

/// The values of an exported graph's varying sizes, by the names of their symbols.
using SymbolValues = std::map<std::string, int64_t>;

SymbolValues readSizes(const JsonView& view);

/// The sizes of one run, from which its memory and time are predicted.
struct RunShape {
    static constexpr int64_t mostTokens = int64_t{1} << 24;
    static constexpr int64_t largestBatch = int64_t{1} << 16;
    static constexpr int64_t usualChunk = 512;

    /// The number of sequences. The two counts of tokens below are for each sequence.
    int64_t batch = 1;
    int64_t promptTokens = 1;
    int64_t newTokens = 0;
    /// Whether logits are computed for every position of the prompt, rather than only the last.
    bool allLogits = false;
    /// Whether some sequences are padded, so that attention needs a mask.
    bool padded = false;
    /// How often each expert is expected to be chosen.
    Routing routing;
    /// For an exported graph. A size that is left out has its value from the example that was exported.
    SymbolValues sizes;
    /// The most tokens of each sequence that a decoder reads at a time. 0 stands for a tool that reads a
    /// prompt whole, as transformers does.
    int64_t chunkTokens = usualChunk;
    /// How many of the prompt's tokens a conversation has read already.
    int64_t cachedTokens = 0;
    Speedups speedups = Speedups::unasked();

    int64_t context() const { return promptTokens + newTokens; }
    /// Resolves a count such as CallPattern::positions, in which 0 means the prompt's length.
    int64_t positions(int64_t stated) const { return stated > 0 ? stated : promptTokens; }
};

/// How the next token is chosen.
struct Sampling {
    /// The highest temperature that is accepted.
    static constexpr double hottest = 100;

    /// At 0, the likeliest token is always taken, and the other members are ignored.
    double temperature = 0;
    /// Only this many of the likeliest tokens are candidates; 0 means all.
    int64_t topK = 0;
    /// Only the likeliest tokens whose probabilities add up to this are candidates.
    double topP = 1;
    int64_t seed = 0;
    /// Only tokens that are at least this share as likely as the likeliest are candidates.
    double minP = 0;

    bool operator==(const Sampling&) const = default;
    bool isGreedy() const { return temperature == 0; }
};

/// What a project runs: its sample inputs, how to run them, and the size of input to plan for.
struct Workload {
    static constexpr int64_t mostRepeats = 10000;
    static constexpr std::array<std::string_view, 12> optionalKeys{
        "more_prompts", "warm_ups", "repeats", "sampling", "files", "chat",
        "routing",      "sizes",    "chunk",   "pack",     "draft", "expert_cache"};

    std::string prompt = "Hello world! My name is";
    /// If not empty, these token ids are used instead of `prompt`.
    std::vector<int64_t> inputIds;
    int64_t maxNewTokens = 32;
    int64_t batch = 1;
    /// The tokens that a plan must have room for in each sequence, prompt and generated together.
    int64_t context = 512;
    /// Further prompts, which run after `prompt`.
    std::vector<std::string> morePrompts;
    /// How many times the first batch runs unmeasured, before measuring starts.
    int64_t warmUps = 0;
    /// How many times each batch runs and is measured.
    int64_t repeats = 1;
    Sampling sampling;
    /// The input files of a model that takes pictures, sounds or tensors. If empty, a built-in sample is
    /// used.
    std::vector<std::string> files;
    /// Whether each prompt is put into the model's chat template, as a user's message.
    bool chat = false;
    /// The experts that the latest run chose. The planner expects the next run to choose alike.
    Routing routing;
    /// The sizes that an exported graph's `files` had in the latest run.
    SymbolValues sizes;
    /// As in RunShape.
    int64_t chunkTokens = RunShape::usualChunk;
    Speedups speedups;

    bool operator==(const Workload&) const = default;

    /// Adjusts values that are still at their defaults to suit the task, such as the prompt, and limits the
    /// context to `positionLimit`.
    void adaptTo(Task task, int64_t positionLimit);

    /// The run that a plan must fit: a prompt that fills the whole context, which needs the most memory.
    RunShape plannedShape() const;
    /// The run whose time is predicted: a prompt and then `maxNewTokens` tokens, which together fill the
    /// context.
    RunShape timedShape() const;

    /// Members named in `optionalKeys` are left out if they have their default.
    Json toJson() const;
    static Workload fromJson(const JsonView& view);
};

}  // namespace layerlane
