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

/// An on-disk cache of tensors that are slow to make, with one safetensors file for each key. Each file
/// appears whole or not at all, so any number of processes may share the folder. When it would pass `limit`
/// bytes, the least recently used entries are deleted.
class TensorCache {
public:
    TensorCache(std::filesystem::path folder, int64_t limit) : folder_(std::move(folder)), limit_(limit) {}
    /// The cache of converted weights, as set by LAYERLANE_CACHE and LAYERLANE_CONVERTED_LIMIT.
    static TensorCache ofConvertedWeights();

    /// Returns where each of `tensors` lies in the entry for `key`, writing the entry first if it does not
    /// exist. Throws Error if there is no room for it; entries that this object has returned and that are
    /// still open are not deleted to make room.
    std::vector<TensorLocation> fetch(const std::string& key, std::vector<TensorToWrite> tensors);
    /// Deletes the entry. Whoever has it open can still read it.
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
