#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// Reads the header alone, and checks it against the file's length.
TensorIndex readSafetensors(const std::filesystem::path& path);

/// The file names that a model.safetensors.index.json refers to.
std::vector<std::string> shardNames(const std::filesystem::path& indexFile);

/// Reads the header of every shard that the index refers to.
TensorIndex readShardedSafetensors(const std::filesystem::path& indexFile);

struct TensorToWrite {
    std::string name;
    DType dtype;
    std::vector<int64_t> shape;
    /// Appends the tensor's bytes. Called once, in order, so only one tensor need be in memory.
    std::function<void(AtomicFile&)> write;
};

void writeSafetensors(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors);

}  // namespace layerlane
