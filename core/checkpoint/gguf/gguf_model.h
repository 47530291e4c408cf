#pragma once

#include <map>
#include <string>

#include "core/checkpoint/formats/gguf.h"

namespace layerlane {

/// A GGUF as transformers would have it: a config, and tensors under the names of its modules. The rows of
/// some matrices stay in GGUF's order; ModelOptions::hasGgufLayout says which.
struct GgufModel {
    /// `stored` are the tensors of all its parts. Throws InputError, naming the key, the tensor or the type,
    /// if the model cannot run.
    GgufModel(const GgufMetadata& metadata, const TensorIndex& stored);

    Json config;
    /// Each expert's matrices are tensors of their own, and every matrix has its encoding.
    TensorIndex tensors;
    /// What the file calls each of those.
    std::map<std::string, std::string, std::less<>> storedNames;
    /// The block types among them, the one with the most bytes first, as in "Q4_K, Q6_K".
    std::string quantisation;
};

}  // namespace layerlane
