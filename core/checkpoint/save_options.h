// Public header.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace layerlane {

struct SaveOptions {
    enum class Format : uint8_t { Safetensors, Torch };

    /// Created if need be. Its other files stay.
    std::filesystem::path folder;
    Format format = Format::Safetensors;
    /// A tensor that is larger gets a shard to itself.
    int64_t maxShardBytes = 5'000'000'000;
    /// "float32", "bfloat16" or "float16" for the floating-point weights; empty leaves each as it is.
    std::string dtype;
};

struct SavedModel {
    /// Within the folder.
    std::vector<std::string> files;
    /// Of the tensors.
    int64_t bytes = 0;
    /// Tied names that safetensors leaves out, since each tensor is written once.
    std::vector<std::string> droppedNames;
};

}  // namespace layerlane
