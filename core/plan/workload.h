#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/json_view.h"

namespace layerlane {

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

    int64_t context() const { return promptTokens + newTokens; }
};

/// The sample input of a project, and the size of input to plan for.
struct Workload {
    std::string prompt = "Hello world! My name is";
    /// Used instead of the prompt if there are any.
    std::vector<int64_t> inputIds;
    int64_t maxNewTokens = 32;
    int64_t batch = 1;
    /// Tokens to leave room for, prompt and generated together.
    int64_t context = 512;

    bool operator==(const Workload&) const = default;

    /// The run within the context that needs the most memory: all of it is prompt.
    RunShape plannedShape() const;
    /// The run whose time is predicted: it fills the context, and ends with the tokens to generate.
    RunShape timedShape() const;

    Json toJson() const;
    static Workload fromJson(const JsonView& view);
};

}  // namespace layerlane
