#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "core/base/json.h"

namespace layerlane {

/// How the hidden states of a sequence become one vector.
struct EmbeddingRecipe {
    enum class Pooling : uint8_t { Mean, First, Last, Largest };

    /// Gives the JSON of a file in the model's folder, or null if there is no such file.
    using FileReader = std::function<Json(const std::string& name)>;

    Pooling pooling = Pooling::Mean;
    /// Whether the vector is then scaled to a length of 1.
    bool normalises = false;
    /// The most tokens that an input may have; 0 if only the model limits them.
    int64_t longestInput = 0;
    /// A sentence naming a step of the recipe that is not built in; empty if all are.
    std::string obstacle;

    /// Reads the files of sentence-transformers. Gives nothing unless modules.json lists a pooling step.
    static std::optional<EmbeddingRecipe> read(const FileReader& readFile);
};

}  // namespace layerlane
