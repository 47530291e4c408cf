// Public header.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace layerlane {

struct SaveOptions {
    enum class Format : uint8_t { Safetensors, Torch };

    /// Created if it does not exist. Files already in it stay, unless they are replaced or would be loaded as
    /// part of the saved model.
    std::filesystem::path folder;
    Format format = Format::Safetensors;
    /// The most tensor bytes in one file. A tensor that is larger still gets a file to itself.
    int64_t maxShardBytes = 5'000'000'000;
    /// "float32", "bfloat16" or "float16" for the floating-point weights; empty leaves each as it is.
    std::string dtype;
    /// Whether an adapter is added into the weights, rather than kept in files of its own beside them.
    bool mergesAdapter = false;
};

struct SavedModel {
    /// The names of the files that were written, relative to the folder.
    std::vector<std::string> files;
    /// The total size of the tensors.
    int64_t bytes = 0;
    /// Tied names that safetensors leaves out, since each tensor is written once.
    std::vector<std::string> droppedNames;
    /// The new paths, relative to the folder, of an earlier model's files that were moved away because they
    /// would have been loaded with this one.
    std::vector<std::string> setAside;
};

}  // namespace layerlane
