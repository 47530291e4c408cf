#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/checkpoint/file_store.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// A model's tensors, from however many files of whatever format.
struct Checkpoint {
    enum class Format : uint8_t { Safetensors, Torch, Gguf, OffloadFolder, Pipeline };

    Format format = Format::Safetensors;
    /// The single file, the index, or the first of a numbered set.
    std::filesystem::path file;
    /// Under their plain names. A pipeline's begin with their component.
    TensorIndex tensors;
    /// The indexes and configs that were read on the way.
    std::set<std::filesystem::path> indexes;
    /// What a GGUF file or a pipeline says of itself, as a config.json would.
    Json config = Json::object();
    /// A sentence that names a tensor which is in its files but cannot be read; empty if all can. A model may
    /// do without such tensors, but a copy must not.
    std::string leftOut;

    /// Reads headers only. Any one file of a sharded checkpoint stands for all of it. What a single file is,
    /// its contents decide.
    static Checkpoint read(FileStore& files, const std::string& name, const Progress& progress = {});

    /// "safetensors", "torch", "gguf", "offload_folder" or "diffusers".
    std::string formatName() const;
    /// Whether some of it has not been downloaded.
    bool isRemote() const;
};

/// The checkpoint in a folder that has a usual name, if there is one.
std::optional<std::string> findUsualCheckpoint(FileStore& files, const std::string& subfolder);

TensorIndex readCheckpoint(const std::filesystem::path& file);

/// The file names that an index of shards refers to.
std::vector<std::string> shardNames(const std::filesystem::path& indexFile);

}  // namespace layerlane
