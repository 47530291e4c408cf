#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/checkpoint/file_store.h"
#include "core/checkpoint/formats/gguf.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// Says where each of a model's tensors lies, whatever the format and the number of files.
struct Checkpoint {
    enum class Format : uint8_t { Safetensors, Torch, Gguf, OffloadFolder, Pipeline };

    Format format = Format::Safetensors;
    /// The single file, the index, or the first of a numbered set.
    std::filesystem::path file;
    /// By name, without wrappers' prefixes. In a diffusers pipeline, each name starts with its component's.
    TensorIndex tensors;
    /// The index files that were read to find the tensors.
    std::set<std::filesystem::path> indexes;
    /// For a GGUF file or a pipeline, its own description in the form of a config.json; otherwise empty.
    Json config = Json::object();
    /// A sentence that names a tensor which is in its files but cannot be read; empty if all can. A model may
    /// do without such tensors, but a copy must not.
    std::string leftOut;
    /// A GGUF's keys, which its first part has.
    GgufMetadata metadata;

    /// Opens the checkpoint that the file `name` belongs to, reading only headers. Any one shard opens them
    /// all. A weight file's format is recognised from its contents. Throws InputError if a file is missing or
    /// damaged.
    static Checkpoint read(FileStore& files, const std::string& name, const Progress& progress = {});

    /// "safetensors", "torch", "gguf", "offload_folder" or "diffusers".
    std::string formatName() const;
    /// Whether any of its tensors has yet to be downloaded.
    bool isRemote() const;
};

/// The name of the checkpoint in `subfolder`, if it has one of the standard names, such as model.safetensors.
std::optional<std::string> findUsualCheckpoint(FileStore& files, const std::string& subfolder);

/// The tensors of the local checkpoint that `file` belongs to; see Checkpoint::read().
TensorIndex readCheckpoint(const std::filesystem::path& file);

/// The file names that an index of shards refers to.
std::vector<std::string> shardNames(const std::filesystem::path& indexFile);

}  // namespace layerlane
