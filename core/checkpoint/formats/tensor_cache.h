#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/checkpoint/formats/safetensors.h"

namespace layerlane {

/// Tensors that are slow to make, kept as a safetensors file for each key. A file appears whole or not at
/// all, so any number of processes may share the folder. Those used longest ago make way for new ones.
class TensorCache {
public:
    TensorCache(std::filesystem::path folder, int64_t limit) : folder_(std::move(folder)), limit_(limit) {}
    /// The one for converted weights, where the environment puts it.
    static TensorCache ofConvertedWeights();

    /// Where the tensors lie, in order; they are written first unless they are there. Throws Error if there
    /// is no room for them beside the entries that this cache has handed out and that are still open.
    std::vector<TensorLocation> fetch(const std::string& key, std::vector<TensorToWrite> tensors);
    /// Open entries stay readable.
    void remove(const std::string& key) const;

private:
    std::filesystem::path fileFor(const std::string& key) const;
    /// Empty if the file is absent, damaged, or another key's.
    std::vector<TensorLocation> open(const std::filesystem::path& file,
                                     const std::vector<TensorToWrite>& tensors);
    void makeRoom(int64_t bytes) const;

    std::filesystem::path folder_;
    int64_t limit_;
    std::map<std::filesystem::path, std::vector<std::weak_ptr<const InputFile>>> handedOut_;
};

}  // namespace layerlane
