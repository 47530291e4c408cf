#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/checkpoint/file_store.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {

/// The index.json of an accelerate offload folder.
struct OffloadIndex {
    struct Entry {
        /// Empty if it is the checkpoint's own.
        std::string dtype;
        std::vector<int64_t> shape;
        /// Set for an entry that points into a checkpoint instead of at <name>.dat.
        std::string safetensorsFile;
        std::string weightName;
    };

    std::map<std::string, Entry> entries;

    static OffloadIndex read(const InputFile& file);
    std::string text() const;
};

/// Finds entries' values, reading each checkpoint's header once.
class OffloadLocator {
public:
    explicit OffloadLocator(FileStore& files, std::string subfolder = "")
        : files_(files), subfolder_(std::move(subfolder)) {}

    TensorLocation locate(const std::string& name, const OffloadIndex::Entry& entry);
    /// Throws InputError if the name would lead out of the folder.
    std::string dataFileFor(const std::string& name) const;

private:
    FileStore& files_;
    std::string subfolder_;
    std::map<std::string, TensorIndex> checkpoints_;
};

}  // namespace layerlane
