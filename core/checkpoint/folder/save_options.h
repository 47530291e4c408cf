// Public header.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace layerlane {

struct SaveOptions {
    enum class Format : uint8_t { Safetensors, Torch };

    /// Created if need be. Its other files stay, unless they would be loaded as part of the model.
    std::filesystem::path folder;
    Format format = Format::Safetensors;
    /// A tensor that is larger gets a shard to itself.
    int64_t maxShardBytes = 5'000'000'000;
    /// "float32", "bfloat16" or "float16" for the floating-point weights; empty leaves each as it is.
    std::string dtype;
    /// Whether an adapter is added into the weights, rather than kept in files of its own beside them.
    bool mergesAdapter = false;
};

struct SavedModel {
    /// Within the folder.
    std::vector<std::string> files;
    /// Of the tensors.
    int64_t bytes = 0;
    /// Tied names that safetensors leaves out, since each tensor is written once.
    std::vector<std::string> droppedNames;
    /// Where an earlier model's files are now, within the folder. They would have been loaded with this one.
    std::vector<std::string> setAside;
};

}  // namespace layerlane
