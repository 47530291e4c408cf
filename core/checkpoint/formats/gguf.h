#pragma once

#include <memory>

#include "core/base/json.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {

struct GgufFile {
    /// With shapes in PyTorch's order.
    TensorIndex tensors;
    /// The integers, short texts and short lists of integers, by key.
    std::map<std::string, Json, std::less<>> metadata;

    /// The model's sizes under the keys that a config.json would give them.
    Json config() const;
};

/// Reads the header alone, and checks it against the file's length.
GgufFile readGguf(const std::shared_ptr<const InputFile>& file);

}  // namespace layerlane
